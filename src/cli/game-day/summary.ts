// This module prints how a game day ended, with each run as a single `run` would give it, and finds the day's exit code.
import type { ExitCode } from '../../domain/errors.js';
import { type Day, dayExitCode, type LostRun, lostRun, resultOfTurn } from '../../domain/game-day/day.js';
import type { RunRecord } from '../../domain/record.js';
import type { Outcome, TurnedAway } from '../../domain/run.js';
import type { GlobalOptions } from '../context.js';
import { printResult } from '../output.js';
import { daySummaryScreen } from '../render/game-day.js';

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
