import { once } from 'node:events';
import { type AddressInfo, createServer, Socket } from 'node:net';

/**
 * A loopback port on which nothing listens, until a test starts something there. An open connection holds it, so that the
 * system gives it to no other test file meanwhile.
 */
export async function reservePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  const client = new Socket().connect(port, '127.0.0.1');
  const [accepted] = (await once(server, 'connection')) as [Socket];
  server.close();
  for (const socket of [client, accepted]) socket.unref();
  return port;
}
