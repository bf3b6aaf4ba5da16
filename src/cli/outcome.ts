// This module prints how a run ended, so that `run`, `dry-run` and `watch` agree.
import { EXIT, type ExitCode } from '../domain/errors.js';
import { exitCodeOf, type Outcome, type Preflight, resultOf } from '../domain/run.js';
import type { Detached } from './attach.js';
import type { GlobalOptions } from './context.js';
import { printProgress, printResult } from './output.js';
import { preflightScreen, summaryScreen, turnedAwayText } from './render/run.js';

/** Prints how a run ended, and gives its exit code. A refusal by the first gates is shown among them. */
export function printOutcome(
  options: GlobalOptions,
  outcome: Outcome,
  gates?: [Preflight, 'DRY RUN' | 'LIVE'],
): ExitCode {
  printResult(options, resultOf(outcome), () => {
    if (outcome.outcome === 'recorded') return summaryScreen(outcome);
    return gates?.[0].refusal ? preflightScreen(...gates) : turnedAwayText(outcome);
  });
  return exitCodeOf(resultOf(outcome));
}

export function printDetached(options: GlobalOptions, { detached, wasInterrupted }: Detached): ExitCode {
  printResult(options, { run_id: detached }, () => detached);
  printProgress(`The run goes on. Follow it with "smith watch ${detached}".`);
  return wasInterrupted ? EXIT.aborted : EXIT.ok;
}
