// This module sets up Temporal's SDK for a worker, so that it logs no address and leaves signals to Smith.
import { setFlagsFromString } from 'node:v8';
import { DefaultLogger, type LogEntry, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { log } from './log.js';

/** The SDK's details can hold the server's address, so only the fact and the workflow are passed on. */
function forward({ level, message, meta }: LogEntry): void {
  if (process.env.SMITH_DEBUG) console.error(level, message, meta);
  else if (message === 'Failing workflow task' || level === 'ERROR') {
    log('error', 'Temporal reported a failure; set SMITH_DEBUG=1 to see it', {
      workflow_id: meta?.workflowId as unknown,
    });
  }
}

/** A worker mostly waits. Left alone, V8 would spend a hundred megabytes on speed that it has no use for. */
const SMALL_HEAP = ['--optimize-for-size', '--semi-space-growth-factor=1', '--liftoff-only'];

export function installRuntime(): void {
  for (const flag of SMALL_HEAP) setFlagsFromString(flag);
  Runtime.install({
    logger: new DefaultLogger('WARN', forward),
    telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' }), forward: {} } },
    // Smith has a fault to restore before its worker may stop.
    shutdownSignals: [],
  });
}
