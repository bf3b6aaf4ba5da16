// This module is `smith watch`: it follows a run or a game day, or shows how one ended.
import type { Command } from 'commander';
import { printProgress } from '../../platform/output.js';
import { findRoot } from '../../platform/root.js';
import { holdRunningEngine } from '../../platform/temporal/locate.js';
import { rescueStranded } from '../../run/rescue.js';
import type { RunStatus } from '../../run/run-request.js';
import { EXIT, type ExitCode, misuse } from '../../shared/errors.js';
import { ask } from '../ask.js';
import { action, type GlobalOptions } from '../context.js';
import { isLatest, showEndedDay, watchDay } from '../game-day-watch.js';
import { LiveView } from '../live-view.js';
import { printOutcome } from '../outcome.js';

export default async function watch(options: GlobalOptions, runId: string | undefined): Promise<ExitCode> {
  const root = findRoot(options.root);
  // Before the look, so that a run which is found unfinished still has its engine afterwards.
  holdRunningEngine(root);
  if (root) await rescueStranded(root, printProgress);
  const [found, latestDay] = await Promise.all([
    ask(options, 'whereabouts', runId ?? null),
    ask(options, 'gameDay', null),
  ]);
  const day =
    latestDay && (runId === undefined ? isLatest(latestDay, found) : latestDay.id === runId) ? latestDay : null;
  if (day?.phase === 'done') return showEndedDay(options, day);
  if (!day && found.outcome) return printOutcome(options, found.outcome);
  const id = day?.id ?? found.run_id;
  if (id === null) throw misuse('No run is in flight. Start one with "smith run TARGET".');

  const [{ connect, kindOf }, { followInView }] = await Promise.all([
    import('../../client.js'),
    import('../follow.js'),
  ]);
  const connected = await connect(root);
  if ((await kindOf(connected, id)) === 'game_day') return watchDay(options, connected, id);
  const handle = connected.client.workflow.getHandle(id);
  const view = new LiveView();
  const onStatus = (status: RunStatus): boolean => {
    view.update(status);
    return false;
  };
  const onInterrupt = (): void => void process.kill(process.pid, 'SIGINT');
  const outcome = await followInView({ root, connected, handle, view, onStatus, onInterrupt }).finally(() =>
    view.close(),
  );
  return outcome ? printOutcome(options, outcome) : EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary('follow a run, and exit as "run" would')
    .description('Follow a run or a game day, and exit as "smith run" would. Ctrl-C only stops watching.')
    .argument('[run-id]', 'default: the one in flight, or else the latest')
    .action(action(watch));
}
