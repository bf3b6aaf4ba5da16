// This module prints how a run or a game day ended, so that `run`, `dry-run` and `watch` agree.

import type { RunRecord } from '../evidence/record.js';
import { daySummaryScreen } from '../game-days/day-screens.js';
import { type Day, dayExitCode, type LostRun, lostRun, resultOfTurn } from '../game-days/day.js';
import { printProgress, printResult } from '../platform/output.js';
import { exitCodeOf, type Outcome, type Preflight, resultOf, type TurnedAway } from '../run/run-request.js';
import { preflightScreen, summaryScreen, turnedAwayText } from '../run/run-screens.js';
import { EXIT, type ExitCode } from '../shared/errors.js';
import type { Detached } from './attach.js';
import type { GlobalOptions } from './context.js';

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

export interface EndedDay {
  day: Day;
  /** In the order of the day's turns. */
  outcomes: (Outcome | LostRun)[];
}

/** A day holds its records only in brief, so each is fetched by its run's id. */
export async function withOutcomes(
  day: Day,
  outcomeOf: (runId: string) => Promise<Outcome | null | undefined>,
): Promise<EndedDay> {
  const outcomes: EndedDay['outcomes'] = [];
  for (const turn of day.turns) {
    const result = resultOfTurn(turn, day);
    outcomes.push(
      result.outcome === 'recorded' ? ((await outcomeOf(turn.run_id)) ?? lostRun(turn.target, false)) : result,
    );
  }
  return { day, outcomes };
}

export const resultsOf = ({ outcomes }: EndedDay): (RunRecord | TurnedAway | LostRun)[] =>
  outcomes.map((outcome) => (outcome.outcome === 'recorded' ? outcome.record : outcome));

export function printDay(options: GlobalOptions, ended: EndedDay): ExitCode {
  const { day, outcomes } = ended;
  const value = { game_day: day.id, ended_early: day.ending?.reason ?? null, runs: resultsOf(ended) };
  printResult(options, value, () => daySummaryScreen(day, outcomes));
  return dayExitCode(day);
}
