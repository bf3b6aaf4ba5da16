// This module is `smith up`, which runs the embedded engine in the foreground.
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { requireRoot } from '../context.js';
import { startEmbedded } from '../embedded.js';
import { printProgress, printResult } from '../output.js';
import { type ServeOptions, shutdownSignal, startMetrics } from '../serve.js';

interface UpOptions extends ServeOptions {
  port?: number;
  uiPort?: number;
}

export default async function up(options: UpOptions): Promise<ExitCode> {
  const root = requireRoot(options);
  const signalled = shutdownSignal();
  await startMetrics(root, options);
  const { server, worker, stop } = await startEmbedded(root, {
    port: options.port,
    uiPort: options.uiPort,
    transient: false,
    onProgress: printProgress,
  });
  const port = Number(server.address.split(':').at(-1));
  printResult(
    options,
    { ready: true, port, ui_url: server.uiUrl },
    () => `Smith is ready. Temporal is on port ${port}, and its UI at ${server.uiUrl}`,
  );

  const crash = server.exited.then(
    () => new SmithError('The embedded Temporal server has ended. See .local/temporal.log, and run "smith up" again.'),
  );
  const failure = await Promise.race([signalled, crash, worker.running.then(() => undefined)]).finally(stop);
  if (failure) throw failure;
  return EXIT.ok;
}
