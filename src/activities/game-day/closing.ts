// This module closes a game day: for its workflow, or in its place when that was terminated or lost with its server.
import { loadSettings } from '../../adapters/config/settings.js';
import { type DayFile, readDay, writeDay } from '../../adapters/game-day/day-file.js';
import type { Root } from '../../adapters/root/root.js';
import { postToSlack } from '../../adapters/slack/post.js';
import { type Day, stoppedDay } from '../../domain/game-day/day.js';
import { dayClosing } from '../../domain/game-day/words.js';
import { auditRefusal } from '../../run/refusal.js';
import { isRunning } from '../../temporal/control-client.js';
import type { WorkerContext } from '../context.js';
import { ownDay } from './progress.js';
import { resultFromRoot, withResult } from './turns.js';

export interface DayClosingActivities {
  closeDay(this: void, day: Day, requestedBy: string): Promise<void>;
}

/** Temporal Cloud bills each call, so a day that only waits for its approval is asked about rarely. */
const LOOK_MS = { waiting: 30_000, running: 3000 };

/** A decline has its own line. A target that was never reached for any other reason gets one here. */
async function auditUnreached(root: Root, { turns, ending }: Day, by: string): Promise<void> {
  if (ending?.outcome !== 'refused') return;
  for (const { target, run_id, result } of turns)
    if (!result) await auditRefusal(root, { ...ending, target }, run_id, by);
}

/** A failure of Slack here changes nothing else. */
async function finish(root: Root, file: DayFile, day: Day): Promise<void> {
  if (file.announced === 'slack')
    await postToSlack(loadSettings(root).settings.slack, root.home, dayClosing(day)).catch(() => undefined);
  if (readDay(root)?.execution === file.execution)
    writeDay(root, { ...file, ...day, phase: 'done', since: Date.now(), current: null });
}

export const dayClosingActivities = ({ root }: WorkerContext): DayClosingActivities => ({
  async closeDay(day, requestedBy) {
    await auditUnreached(root, day, requestedBy);
    const file = ownDay(root, day.id);
    if (file) await finish(root, file, day);
  },
});

/** The run that was live restores by itself, and its result is waited for. */
async function closeAbandoned(root: Root, seen: DayFile): Promise<void> {
  const live = seen.turns.find(({ run_id }) => run_id === seen.current);
  const turns = live ? withResult(seen.turns, live.run_id, await resultFromRoot(root, live)) : seen.turns;
  // Its workflow, or another worker, may have closed it in the meantime.
  const file = readDay(root);
  if (file?.execution !== seen.execution || file.phase === 'done') return;
  const day = { id: file.id, turns, ending: stoppedDay('its workflow was terminated or lost') };
  await auditUnreached(root, day, file.requested_by);
  await finish(root, file, day);
}

/** A task for a worker to repeat. */
export function dayCloser({ root, client }: WorkerContext): () => Promise<void> {
  let lookedAt = -Infinity;
  return async () => {
    const day = readDay(root);
    if (!day || day.phase === 'done') return;
    if (performance.now() - lookedAt < (day.phase === 'awaiting_approval' ? LOOK_MS.waiting : LOOK_MS.running)) return;
    lookedAt = performance.now();
    if (!(await isRunning(client, day.id, day.execution))) await closeAbandoned(root, day);
  };
}
