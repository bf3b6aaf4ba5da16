// This module holds what `smith doctor` can find, its screen, and the exit code that follows.

import { mark, paint, screen, wrap } from '../platform/screen.js';
import { EXIT, safeMessage, SmithError, type ExitCode } from '../shared/errors.js';
import { plural, WOULD_FAIL } from '../shared/text.js';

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

/** What is sure to fail a run is a problem, and what only might is a warning. */
export const remark = (message: string): CheckResult => (message.includes(WOULD_FAIL) ? misconfigured : warn)(message);

export const failed = (error: unknown): CheckResult =>
  (error instanceof SmithError && error.exitCode === EXIT.usage ? misconfigured : unreachable)(safeMessage(error));

export const checksOf = (target: string | null, name: string, outcomes: CheckResult[]): Check[] =>
  outcomes.map((outcome) => ({ target, name, ...outcome }));

export function doctorExitCode(checks: Check[]): ExitCode {
  if (checks.some(({ result }) => result === 'misconfigured')) return EXIT.usage;
  return checks.some(({ result }) => result === 'unreachable') ? EXIT.broken : EXIT.ok;
}

function summaryOf(checks: Check[]): string {
  const warnings = checks.filter(({ result }) => result === 'warning').length;
  const problems = checks.filter(({ result }) => result !== 'ok').length - warnings;
  if (problems > 0) return `${plural(problems, 'problem')} and ${plural(warnings, 'warning')}. No action was run.`;
  if (!checks.some(({ target }) => target)) return `No target was probed. ${plural(warnings, 'warning')}.`;
  if (checks.some(({ message }) => message.includes(AT_BASELINE)))
    return `${plural(warnings, 'warning')}. As things stand, a run would stop at its baseline.`;
  const found = warnings > 0 ? `No problems, and ${plural(warnings, 'warning')}.` : 'All is well.';
  return `${found} Next: "smith dry-run TARGET".`;
}

export function renderDoctor(checks: Check[]): string {
  const width = checks.reduce((widest, { name }) => Math.max(widest, name.length), 0) + 2;
  const sections = new Map<string | null, string[]>();
  for (const { target, name, result, message } of checks) {
    const lines = sections.get(target) ?? [paint.bold(target ?? 'Installation')];
    const sign = result === 'warning' ? paint.yellow('[!]') : mark(result === 'ok');
    sections.set(target, [...lines, `${sign} ${name.padEnd(width)}${wrap(message, width + 4)}`]);
  }
  return screen('Doctor', ...sections.values(), [summaryOf(checks)]);
}
