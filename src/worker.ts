// This module is a Smith worker: it sets up Temporal's SDK, runs the workflows and their activities, and restores a
// live fault when it is stopped.

import { setFlagsFromString } from 'node:v8';
import {
  DefaultLogger,
  type LogEntry,
  makeTelemetryFilterString,
  NativeConnection,
  Runtime,
  Worker,
  type WorkerOptions,
} from '@temporalio/worker';
import { createClones } from './activities/clone-quota.js';
import { type Activity, createActivities, supervised } from './activities/index.js';
import { careForRuns, startBackgroundTasks } from './activities/upkeep.js';
import { WorkerContext } from './activities/worker-context.js';
import { type ZoneActivities, zoneOnThisHost } from './activities/zones.js';
import { connectTo, explain, identity } from './client.js';
import type { RunEvent } from './clones/run-events.js';
import { log, logError } from './platform/log.js';
import { packagePath } from './platform/own-folders.js';
import { hostId } from './platform/processes.js';
import type { Root } from './platform/root.js';
import { ensureControl } from './platform/temporal/control-client.js';
import type { Engine } from './platform/temporal/locate.js';
import { loadSettings } from './registry/settings.js';
import { keepSpareFailsafe } from './run/failsafe-launch.js';
import { restore } from './run/restore.js';
import { hostQueue, zoneQueue } from './shared/protocol.js';
import { callZonesOver } from './zones/link.js';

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

function installRuntime(): void {
  for (const flag of SMALL_HEAP) setFlagsFromString(flag);
  Runtime.install({
    logger: new DefaultLogger('WARN', forward),
    telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' }), forward: {} } },
    // Smith has a fault to restore before its worker may stop.
    shutdownSignals: [],
  });
}

/** After a restore, the workflow gets this long to record before the failsafe is left to. */
const RECORD_WAIT_MS = 10_000;
const DRAIN_MS = 10_000;

const SHARED = {
  // A dead worker's workflows move to a standby after 1 s, and not after Temporal's 10.
  stickyQueueScheduleToStartTimeout: '1s',
  // Cancellation reaches an activity only with a heartbeat.
  maxHeartbeatThrottleInterval: '500ms',
  shutdownForceTime: '2s',
} satisfies Partial<WorkerOptions>;

export interface SmithWorker {
  /** Rejects if the worker fails. */
  running: Promise<unknown>;
  isBusy(): boolean;
  /** Lets clones finish what they were spawned for. */
  drain(): Promise<void>;
  /** Restores a fault that this worker is watching, and then stops. The process must exit afterwards. */
  stop(): Promise<void>;
}

function linkMaker(root: Root, { uiUrl, namespace }: Engine): WorkerContext['linkTo'] {
  return (runId, execution) => {
    const base = process.env.SMITH_UI_URL || loadSettings(root).settings.ui_url || uiUrl;
    const page = ['namespaces', namespace, 'workflows', runId, execution, 'user-metadata']
      .map(encodeURIComponent)
      .join('/');
    return base ? `${base.replace(/\/+$/, '')}/${page}` : null;
  };
}

async function handOver(context: WorkerContext): Promise<void> {
  const run = context.holding;
  if (!run || run.state.closed) return;
  log('warn', 'restoring before shutdown', { run_id: run.id });
  await restore(
    run,
    { reason: 'interrupted', detail: 'The worker was shut down while the fault was live.' },
    'workflow',
  );
  await run.waitFor(({ closed }) => closed, RECORD_WAIT_MS);
}

/** One worker on the installation's queue, and one on this host's own queue for the activities that act. */
export async function startWorker(root: Root, engine: Engine): Promise<SmithWorker> {
  keepSpareFailsafe();
  installRuntime();
  const connected = await connectTo(engine);
  const { client, queue } = connected;
  callZonesOver(connected);
  const clones = createClones({ root, client, queue });
  const [connection] = await Promise.all([
    NativeConnection.connect(engine.connection),
    ensureControl(client, queue),
    clones.start(),
  ]).catch((error: unknown) => Promise.reject(explain(error)));
  const onEvent = (event: RunEvent): void => {
    log('info', event.type.replace('_', ' '), event);
    clones.publish(event);
  };
  const context = new WorkerContext(root, client, queue, linkMaker(root, engine), onEvent);

  let busy = 0;
  const activities = Object.fromEntries(
    Object.entries({ ...createActivities(context), ...clones.activities }).map(([name, activity]) => [
      name,
      supervised(
        activity,
        (change) => (busy += change),
        (error) => logError(`the activity ${name} failed`, error),
      ),
    ]),
  );
  const options = { ...SHARED, connection, namespace: engine.namespace, identity: identity(), activities };
  const workers = await Promise.all([
    Worker.create({
      ...options,
      taskQueue: queue,
      workflowBundle: { codePath: packagePath('dist', 'workflows.js') },
      maxCachedWorkflows: 40,
    }),
    Worker.create({ ...options, taskQueue: hostQueue(queue, hostId()) }),
  ]);
  const running = Promise.all(workers.map((worker) => worker.run()));
  const stopBackgroundTasks = startBackgroundTasks(context);

  return {
    running,
    isBusy: () => busy > 0,
    drain: () => clones.drain(DRAIN_MS),
    async stop() {
      context.isLeaving = true;
      await handOver(context).catch((error: unknown) => logError('could not see the restore through', error));
      stopBackgroundTasks();
      for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
      await running.catch(() => undefined);
    },
  };
}

/** A zone's worker runs no workflow. Its one activity answers control. */
export async function startZoneWorker(
  root: Root,
  engine: Engine,
  name: string,
): Promise<Pick<SmithWorker, 'running' | 'stop'>> {
  const zone = zoneOnThisHost(root, name);
  keepSpareFailsafe();
  installRuntime();
  const connection = await NativeConnection.connect(engine.connection).catch((error: unknown) =>
    Promise.reject(explain(error)),
  );
  const onError = (error: unknown): void => logError('could not answer control', error);
  const activities: Record<keyof ZoneActivities, Activity> = {
    answerControl: supervised(zone.answer, () => undefined, onError),
  };
  const taskQueue = zoneQueue(engine.queue, name);
  const options = { ...SHARED, connection, namespace: engine.namespace, identity: identity() };
  const worker = await Worker.create({ ...options, taskQueue, activities });
  const running = worker.run();
  const timers = careForRuns(root);
  return {
    running,
    async stop() {
      await zone.leave();
      timers.forEach(clearInterval);
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await running.catch(() => undefined);
    },
  };
}
