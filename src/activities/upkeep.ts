// This module runs what a worker does outside any workflow: it relays the kill switch and looks after lost runs.

import { auditKillSwitch } from '../evidence/kill-switch-trail.js';
import { tidyRuns } from '../journal/current-run.js';
import { killSwitchStamp } from '../journal/kill-switch.js';
import { isDriverDead } from '../journal/state.js';
import { openRuns, pruneRuns } from '../journal/store.js';
import { log, logError } from '../platform/log.js';
import type { Root } from '../platform/root.js';
import { broadcastKill, ensureControl, isRunning } from '../platform/temporal/control-client.js';
import { conclude } from '../run/conclude.js';
import { openRun } from '../run/real-host.js';
import { rescueStranded } from '../run/rescue.js';
import { guardId } from '../shared/protocol.js';
import { DAY_MS } from '../shared/text.js';
import { dayCloser } from './game-day-steps.js';
import type { WorkerContext } from './worker-context.js';
import { zoneRelay } from './zones.js';

/** Runs `task` now and then at intervals, never twice at once. A failure is logged once, until the task works again. */
function every(intervalMs: number, what: string, task: () => void | Promise<void>): NodeJS.Timeout {
  let state: 'idle' | 'busy' | 'failing' = 'idle';
  const run = async (): Promise<void> => {
    if (state === 'busy') return;
    const wasFailing = state === 'failing';
    state = 'busy';
    try {
      await task();
      state = 'idle';
    } catch (error) {
      if (!wasFailing) logError(`could not ${what}`, error);
      state = 'failing';
    }
  };
  void run();
  return setInterval(() => void run(), intervalMs);
}

/** KILL_SWITCH may be made or deleted by hand, and then this is what tells Temporal and the audit log. */
function killSwitchRelay({ root, client, queue }: WorkerContext): () => Promise<void> {
  // Null until the first look, which also finds a file that went while no worker ran.
  let relayed: string | undefined | null = null;
  return async () => {
    const stamp = killSwitchStamp(root);
    if (stamp === relayed) return;
    await Promise.all([stamp && broadcastKill(client, queue), auditKillSwitch(root)]);
    if (stamp || relayed) log('warn', stamp ? 'kill switch engaged' : 'kill switch lifted');
    relayed = stamp;
  };
}

/** A run that waits for approval has no activity running, so this is what takes it over from a worker that is gone. */
async function adoptWaitingRuns({ root, client }: WorkerContext): Promise<void> {
  for (const { id, state } of openRuns(root)) {
    const run = state.armed || state.closed || state.pinned.checkout !== root.dir ? undefined : openRun(root, id);
    if (!run) continue;
    const isOurs = run.state.lease?.writer === run.journal.writer;
    if (!isOurs && run.state.lease && run.view.stateOf(run.state.lease.process) === 'running') continue;
    if (await isRunning(client, id)) await (isOurs || run.renewLease());
    else if ((isOurs || isDriverDead(run.state, run.view)) && !(await isRunning(client, guardId(id))))
      await conclude(run, 'recover');
  }
  tidyRuns(root);
}

/** What any host that keeps journals does, with or without Temporal. */
export const careForRuns = (root: Root): NodeJS.Timeout[] => [
  every(500, 'recover a stranded run', async () => void (await rescueStranded(root, (line) => log('warn', line)))),
  every(DAY_MS, 'remove old private files', () => pruneRuns(root)),
];

/** A worker's tasks outside any workflow. Returns how to stop them. */
export function startBackgroundTasks(context: WorkerContext): () => void {
  const { root, client, queue } = context;
  const timers = [
    every(200, 'relay the kill switch', killSwitchRelay(context)),
    ...careForRuns(root),
    every(500, "relay a zone's run", zoneRelay(context)),
    every(500, 'close a game day', dayCloser(context)),
    // Rarely, since Temporal Cloud bills each call.
    every(60_000, 'reach Temporal', () => ensureControl(client, queue).then(() => adoptWaitingRuns(context))),
  ];
  return () => timers.forEach(clearInterval);
}
