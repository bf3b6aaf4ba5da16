// This module finds runs that injected and left no record, whose faults nobody has accounted for.
import type { AuditLine } from '../audit.js';

export interface UnrecordedRun {
  run_id: string;
  target: string;
  injected_at: string;
}

/** A run that is stopped between its inject line and its action may still end as a refusal. */
const ENDINGS = ['record', 'refusal'];

/** The runs whose inject the log holds, and not their end. */
export function unrecordedRuns(lines: AuditLine[], inFlight: string | undefined): UnrecordedRun[] {
  const ended = new Set(lines.filter(({ event }) => ENDINGS.includes(event)).map(({ run_id }) => run_id));
  return lines
    .filter(({ event, run_id }) => event === 'inject' && run_id !== inFlight && !ended.has(run_id))
    .map(({ run_id, target, at }) => ({ run_id: String(run_id), target: String(target), injected_at: at }));
}
