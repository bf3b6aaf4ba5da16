// This module defines the error of a source that gave no usable answer, which a run takes as `unknown`.
import { errorCode } from '../../domain/errors.js';
import type { Unknown } from '../../domain/readings.js';

/** Why an outside system gave no answer. The message is a clause in Smith's own words: "answered HTTP 500". */
export class Unreadable extends Error {
  constructor(
    detail: string,
    readonly why: Unknown['cause'] = 'unreadable',
  ) {
    super(detail);
  }
}

/** Any other error's message can quote an address or a reply, so only its code is kept. */
export function unknownFrom(error: unknown): { status: 'unknown' } & Unknown {
  if (error instanceof Unreadable) return { status: 'unknown', cause: error.why, detail: error.message };
  return { status: 'unknown', cause: 'unreadable', detail: `could not be read (${errorCode(error) ?? 'no code'})` };
}

export const tooLarge = (): Unreadable => new Unreadable('gave more than the limit of 10 MB');
