// This module holds what `smith doctor` can find, and the exit code that follows.

import { EXIT, safeMessage, SmithError, type ExitCode } from '../domain/errors.js';

/** One line of `smith doctor`. */
export interface Check {
  /** Null for the installation as a whole. */
  target: string | null;
  name: string;
  result: 'ok' | 'warning' | 'unreachable' | 'misconfigured';
  message: string;
}

export type CheckResult = Pick<Check, 'result' | 'message'>;

export const AT_BASELINE = 'A run would stop at its baseline.';

export const ok = (message: string): CheckResult => ({ result: 'ok', message });
export const warn = (message: string): CheckResult => ({ result: 'warning', message });
export const unreachable = (message: string): CheckResult => ({ result: 'unreachable', message });
export const misconfigured = (message: string): CheckResult => ({ result: 'misconfigured', message });

export const failed = (error: unknown): CheckResult =>
  (error instanceof SmithError && error.exitCode === EXIT.usage ? misconfigured : unreachable)(safeMessage(error));

export const checksOf = (target: string | null, name: string, outcomes: CheckResult[]): Check[] =>
  outcomes.map((outcome) => ({ target, name, ...outcome }));

export function doctorExitCode(checks: Check[]): ExitCode {
  if (checks.some(({ result }) => result === 'misconfigured')) return EXIT.usage;
  return checks.some(({ result }) => result === 'unreachable') ? EXIT.broken : EXIT.ok;
}
