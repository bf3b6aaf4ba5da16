// This module is `smith up`, which runs the embedded engine in the foreground.
import type { Command } from 'commander';
import { printProgress, printResult } from '../../platform/output.js';
import { EXIT, type ExitCode, SmithError } from '../../shared/errors.js';
import { action, requireRoot } from '../context.js';
import { startEmbedded } from '../embedded.js';
import { portNumber, rescueFirst, type ServeOptions, shutdownSignal, startMetrics, withMetrics } from '../serve.js';

interface UpOptions extends ServeOptions {
  port?: number;
  uiPort?: number;
}

export default async function up(options: UpOptions): Promise<ExitCode> {
  const root = requireRoot(options);
  const signalled = shutdownSignal();
  await rescueFirst(root);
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

export function declare(command: Command): void {
  withMetrics(command)
    .summary('run an embedded Temporal, its UI and a worker')
    .description(
      'Run Temporal on SQLite and loopback, its UI and a worker, in the foreground. Ctrl-C restores a live fault first.',
    )
    .option('--port <port>', "Temporal's port (default: 7233 if it is free)", portNumber)
    .option('--ui-port <port>', "the UI's port (default: 8233 if it is free)", portNumber)
    .action(action(up));
}
