// Holds a host's namespaces open. Each argument, PORT=SOCKET, is a port of its loopback and the only way out from there.
import { connect, createServer } from 'node:net';

await Promise.all(
  process.argv.slice(2).map((argument) => {
    const [port, socket] = argument.split('=');
    const server = createServer({ noDelay: true }, (inner) => {
      const outer = connect(socket);
      for (const [from, to] of [
        [inner, outer],
        [outer, inner],
      ])
        from
          .on('error', () => undefined)
          .on('close', () => to.destroy())
          .pipe(to);
    });
    return new Promise((resolve) => server.listen(Number(port), '127.0.0.1', resolve));
  }),
);
console.log('ready');
process.stdin.resume().on('end', () => process.exit());
