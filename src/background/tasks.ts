import type { WorkerContext } from '../activities/context.js';
import { killSwitchStamp } from '../adapters/root/kill-switch.js';
import { isFailsafeArmed } from '../adapters/run/current.js';
import { pruneRunFolders } from '../adapters/run/unrecovered.js';
import { DAY_MS } from '../domain/day.js';
import { isLeaseExpired, rescue } from '../run/failsafe.js';
import { auditEngagement, auditLifting } from '../run/kill.js';
import { mayActOn } from '../run/restore.js';
import { broadcastKill, ensureControl } from '../temporal/control-client.js';
import { log, logError } from './log.js';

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
  let relayed: string | undefined;
  return async () => {
    const stamp = killSwitchStamp(root);
    if (stamp === relayed) return;
    if (relayed !== undefined) await auditLifting(root, relayed, 'unknown', 'The file was deleted by hand.');
    if (stamp !== undefined) await Promise.all([broadcastKill(client, queue), auditEngagement(root)]);
    log('warn', stamp === undefined ? 'kill switch lifted' : 'kill switch engaged');
    relayed = stamp;
  };
}

/** A fault whose worker and failsafe are both gone, as after a restart of the host. */
async function recoverStranded(context: WorkerContext): Promise<void> {
  const run = context.inflight();
  if (!run || !isLeaseExpired(run) || isFailsafeArmed(run.folder) || !mayActOn(run)) return;
  log('warn', 'recovering a stranded run', { run_id: run.folder.id, target: run.target.id });
  await rescue(run, 'recover');
}

/** A worker's background tasks, outside any workflow. Returns how to stop them. */
export function startBackgroundTasks(context: WorkerContext): () => void {
  const timers = [
    every(200, 'relay the kill switch', killSwitchRelay(context)),
    every(500, 'recover a stranded run', () => recoverStranded(context)),
    every(5000, 'reach Temporal', () => ensureControl(context.client, context.queue)),
    every(DAY_MS, 'remove old private files', () => pruneRunFolders(context.root)),
  ];
  return () => timers.forEach(clearInterval);
}
