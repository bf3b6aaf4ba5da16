// This module words what came of restoring a stranded or unconfirmed run.

import { EXIT, type ExitCode } from '../../domain/errors.js';
import { NOT_RESTORED } from '../../domain/summary.js';
import type { Recovery } from '../../run/rescue.js';
import { mark, wrap } from './screen.js';

export function recoveryLine({ target, restore_confirmed, detail, record, mended }: Recovery): string {
  const result = mended
    ? `${target} counts as mended, on your word. Commit the audit log.`
    : restore_confirmed
      ? `${target} is restored, and its recovery confirmed.`
      : `${target} is ${NOT_RESTORED}: ${detail}.`;
  return `${mark(restore_confirmed)} ${wrap(`${result}${record ? ` Commit ${record} and the audit log.` : ''}`, 4)}`;
}

export const recoveryExitCode = (recoveries: Recovery[]): ExitCode =>
  recoveries.every(({ restore_confirmed }) => restore_confirmed) ? EXIT.ok : EXIT.unrecovered;
