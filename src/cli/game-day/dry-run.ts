// This module is `smith dry-run` for several targets: their order, their gates as they stand, and the longest total time.
import { EXIT, type ExitCode } from '../../domain/errors.js';
import { longestDayMs } from '../../domain/game-day/plan.js';
import type { Preflight } from '../../domain/run.js';
import { ask } from '../ask.js';
import { printResult } from '../output.js';
import { type DayPreview, dayPreviewScreen, NOTHING_DUE } from '../render/game-day.js';
import { selectDay, type SelectionOptions } from './selection.js';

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
