// This module is `smith watch` for a game day.
import type { Connected } from '../client.js';
import type { DayFile } from '../game-days/day-file.js';
import type { Whereabouts } from '../journal/current-run.js';
import { findRoot } from '../platform/root.js';
import { EXIT, type ExitCode } from '../shared/errors.js';
import { ask } from './ask.js';
import type { GlobalOptions } from './context.js';
import { LiveView } from './live-view.js';
import { printDay, withOutcomes } from './outcome.js';

/** Whether a bare `watch` means this day: it is open, or no run has come after it. */
export function isLatest(day: DayFile, { run_id, outcome }: Whereabouts): boolean {
  if (day.phase !== 'done' || run_id === null || day.turns.some((turn) => turn.run_id === run_id)) return true;
  return outcome?.outcome === 'recorded' && Date.parse(outcome.record.timestamp) < day.opened_at;
}

/** Needs no engine. */
export async function showEndedDay(options: GlobalOptions, day: DayFile): Promise<ExitCode> {
  return printDay(
    options,
    await withOutcomes(day, async (runId) => (await ask(options, 'whereabouts', runId)).outcome),
  );
}

export async function watchDay(options: GlobalOptions, connected: Connected, id: string): Promise<ExitCode> {
  const { followDay } = await import('./game-day-attach.js');
  const view = new LiveView();
  const handle = connected.client.workflow.getHandle(id);
  const onInterrupt = (): void => void process.kill(process.pid, 'SIGINT');
  const following = { root: findRoot(options.root), connected, handle, view, onStatus: () => false, onInterrupt };
  const ended = await followDay(following).finally(() => view.close());
  return ended ? printDay(options, ended) : EXIT.ok;
}
