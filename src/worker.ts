// This module is a Smith worker: it runs the workflows and their activities, and restores its fault before it stops.

import { NativeConnection, Worker, type WorkerOptions } from '@temporalio/worker';
import { WorkerContext } from './activities/context.js';
import { createActivities, supervised } from './activities/index.js';
import { loadSettings } from './adapters/config/settings.js';
import { packagePath } from './adapters/files/package-path.js';
import type { Root } from './adapters/root/root.js';
import { hostId } from './adapters/system/processes.js';
import { createClones } from './background/clones.js';
import { log, logError } from './background/log.js';
import { installRuntime } from './background/runtime.js';
import { startBackgroundTasks } from './background/tasks.js';
import { connectTo, explain, identity } from './client.js';
import type { RunEvent } from './domain/events.js';
import { hostQueue } from './domain/ids.js';
import { restore } from './run/restore.js';
import { ensureControl } from './temporal/control-client.js';
import type { Engine } from './temporal/locate.js';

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
  installRuntime();
  const { client, queue } = await connectTo(engine);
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
      await handOver(context);
      stopBackgroundTasks();
      for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
      await running.catch(() => undefined);
    },
  };
}
