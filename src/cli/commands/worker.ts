// This module is `smith worker`, which runs a worker for an existing Temporal.
import { EXIT, type ExitCode } from '../../domain/errors.js';
import { requireEngine } from '../../temporal/locate.js';
import { startWorker } from '../../worker.js';
import { requireRoot } from '../context.js';
import { printResult } from '../output.js';
import { type ServeOptions, shutdownSignal, startMetrics } from '../serve.js';

export default async function worker(options: ServeOptions): Promise<ExitCode> {
  const root = requireRoot(options);
  const engine = await requireEngine(root);
  const signalled = shutdownSignal();
  await startMetrics(root, options);
  const started = await startWorker(root, engine);
  printResult(
    options,
    { ready: true, task_queue: engine.queue },
    () => `Smith's worker is ready on the task queue "${engine.queue}".`,
  );
  await Promise.race([signalled, started.running]).finally(() => started.stop());
  return EXIT.ok;
}
