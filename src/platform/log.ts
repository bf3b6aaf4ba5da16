// This module is the log of `smith up`, `worker` and `failsafe`.
import { safeMessage } from '../shared/errors.js';
import { iso } from '../shared/text.js';

/** One JSON object a line, on stderr. Fields hold ids, names, times and verdicts, and nothing else. */
export function log(level: 'info' | 'warn' | 'error', message: string, fields: object = {}): void {
  process.stderr.write(`${JSON.stringify({ time: iso(Date.now()), level, message, ...fields })}\n`);
}

export function logError(message: string, error: unknown): void {
  log('error', message, { error: safeMessage(error) });
  if (process.env.SMITH_DEBUG) console.error(error);
}
