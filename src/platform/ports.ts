// This module finds free ports on loopback.
import { type AddressInfo, createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

function listenBriefly(port: number): Promise<number> {
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy()).once('error', reject);
    server.listen(port, LOOPBACK, () => {
      const bound = (server.address() as AddressInfo).port;
      server.close(() => resolve(bound));
    });
  });
}

const handedOut = new Set<number>();
const REMEMBERED = 1000;

/** A loopback port that is free now, and that no recent call returned. Another process may still take it first. */
export async function freePort(): Promise<number> {
  if (handedOut.size >= REMEMBERED) handedOut.clear();
  let port = await listenBriefly(0);
  for (let attempt = 0; handedOut.has(port) && attempt < 20; attempt++) port = await listenBriefly(0);
  handedOut.add(port);
  return port;
}

export const isPortFree = (port: number): Promise<boolean> =>
  listenBriefly(port).then(
    () => true,
    () => false,
  );
