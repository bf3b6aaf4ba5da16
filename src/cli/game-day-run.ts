// This module is `smith run` and `smith dry-run` for several targets.

import { type DayPreview, dayPreviewScreen, NOTHING_DUE } from '../game-days/day-screens.js';
import { longestDayMs } from '../game-days/day.js';
import { EngineKeeper } from '../library/engine-keeper.js';
import { printProgress, printResult } from '../platform/output.js';
import { findRoot } from '../platform/root.js';
import type { Engine } from '../platform/temporal/locate.js';
import type { Preflight } from '../run/run-request.js';
import { EXIT, type ExitCode } from '../shared/errors.js';
import { ask } from './ask.js';
import type { RunOptions } from './attach.js';
import { writeJunit } from './junit-file.js';
import { printDay, printDetached, resultsOf } from './outcome.js';
import { selectDay, type SelectionOptions } from './selection.js';

export async function runDay(options: RunOptions, words: string[]): Promise<ExitCode> {
  const selected = await selectDay(options, words);
  if (selected.plan.length === 0) {
    await writeJunit(options.junit, []);
    printResult(options, { runs: [] }, () => NOTHING_DUE);
    return EXIT.ok;
  }
  const root = findRoot(options.root);
  const keeper = new EngineKeeper(root);
  const runOn = async (engine: Engine): Promise<ExitCode> => {
    const [{ connectTo }, { startAndFollowDay }] = await Promise.all([
      import('../client.js'),
      import('./game-day-attach.js'),
    ]);
    const ended = await startAndFollowDay(options, root, await connectTo(engine), selected);
    if ('detached' in ended) return printDetached(options, ended);
    await writeJunit(options.junit, resultsOf(ended));
    return printDay(options, ended);
  };
  return keeper.use(printProgress, runOn).finally(() => keeper.release());
}

/** A prod target that lacks only its twin's PASS is ready, if that twin is ready to run before it. */
function previewOf(preflight: Preflight, all: Preflight[]): DayPreview {
  const { target, gates, card, refusal } = preflight;
  if (!refusal) return { outcome: 'ready', target, gates, card: preflight.card };
  const twin = all.find((other) => other.target === card?.staging_twin && !other.refusal);
  return card && twin && refusal.gate === 'staging_pass'
    ? { outcome: 'ready', target, gates, card, if_passed: twin.target }
    : refusal;
}

export async function dryRunDay(options: SelectionOptions, words: string[]): Promise<ExitCode> {
  const { plan } = await selectDay(options, words);
  const ids = plan.map(({ target }) => target);
  const preflights = await ask(options, 'previews', ids);
  const runs = preflights.map((preflight) => previewOf(preflight, preflights));
  printResult(options, { runs, longest_seconds: longestDayMs(plan) / 1000 }, () =>
    plan.length === 0 ? NOTHING_DUE : dayPreviewScreen(plan, runs),
  );
  return runs.every(({ outcome }) => outcome === 'ready') ? EXIT.ok : EXIT.refused;
}
