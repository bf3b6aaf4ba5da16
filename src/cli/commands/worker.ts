// This module is `smith worker`, which runs a worker for an existing Temporal.
import type { Command } from 'commander';
import { printResult } from '../../platform/output.js';
import { requireEngine } from '../../platform/temporal/locate.js';
import { EXIT, type ExitCode } from '../../shared/errors.js';
import { zoneQueue } from '../../shared/protocol.js';
import { checkZone } from '../../zones/keys.js';
import { action, requireRoot } from '../context.js';
import { rescueFirst, type ServeOptions, shutdownSignal, startMetrics, withMetrics } from '../serve.js';

export default async function worker(options: ServeOptions & { zone?: string }): Promise<ExitCode> {
  const root = requireRoot(options);
  const signalled = shutdownSignal();
  await rescueFirst(root);
  const { zone } = options;
  if (zone !== undefined) checkZone(root, zone);
  const engine = await requireEngine(root);
  await startMetrics(root, options);
  const { startWorker, startZoneWorker } = await import('../../worker.js');
  const started = await (zone === undefined ? startWorker(root, engine) : startZoneWorker(root, engine, zone));
  const queue = zone === undefined ? engine.queue : zoneQueue(engine.queue, zone);
  printResult(
    options,
    { ready: true, task_queue: queue },
    () => `Smith's worker is ready on the task queue "${queue}".`,
  );
  await Promise.race([signalled, started.running]).finally(() => started.stop());
  return EXIT.ok;
}

export function declare(command: Command): void {
  withMetrics(command)
    .summary('run a worker for an existing Temporal')
    .description(
      'Run a worker for the Temporal that TEMPORAL_ADDRESS or a profile names. SIGTERM restores a live fault first.',
    )
    .option('--zone <name>', "run only that zone's targets, and only on control's signed grant")
    .addHelpText('after', '\nExample:\n  TEMPORAL_ADDRESS=localhost:7233 smith worker --metrics-port 9464')
    .action(action(worker));
}
