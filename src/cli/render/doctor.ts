// This module draws the screen of `smith doctor`.
import type { Check } from '../../doctor/check.js';
import { plural } from '../../domain/text.js';
import { mark, paint, screen, wrap } from './screen.js';

function summaryOf(checks: Check[]): string {
  const warnings = checks.filter(({ result }) => result === 'warning').length;
  const problems = checks.filter(({ result }) => result !== 'ok').length - warnings;
  if (problems > 0) return `${plural(problems, 'problem')} and ${plural(warnings, 'warning')}. No action was run.`;
  const found = warnings > 0 ? `No problems, and ${plural(warnings, 'warning')}.` : 'All is well.';
  return checks.some(({ target }) => target) ? `${found} Next: "smith dry-run TARGET".` : found;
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
