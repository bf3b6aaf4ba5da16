// This module holds what the drills that send events share: the count and its pace, and the place of the code.

import { setTimeout as sleep } from 'node:timers/promises';
import { duration, integer } from '../platform/yaml/fields.js';
import { SmithError } from '../shared/errors.js';

export const CODE_SLOT = '{code}';
const MOST_EVENTS = 1000;
const INTERVAL_SECONDS = 1;
const TIMEOUT_SECONDS = 10;
const LONGEST_TIMEOUT_SECONDS = 300;
/** For the process that sends to start. */
const START_SECONDS = 20;

export const paceFields = {
  count: integer({ min: 1, max: MOST_EVENTS })
    .optional()
    .describe(`How many events to send, up to ${MOST_EVENTS}. Default: 1.`),
  interval_seconds: duration({ min: 0, max: 3600 }).optional().describe('Between events. Default: 1.'),
  timeout_seconds: duration({ max: LONGEST_TIMEOUT_SECONDS }).optional().describe('For each event. Default: 10.'),
};

interface Pace {
  count?: number | undefined;
  interval_seconds?: number | undefined;
  timeout_seconds?: number | undefined;
}

export const withCode = (written: string, code: string): string => written.replaceAll(CODE_SLOT, code);

/** Of one event. */
export const timeoutOf = ({ timeout_seconds = TIMEOUT_SECONDS }: Pace): number => timeout_seconds;

/** From the first event to the last, if each is taken at once. */
export const spreadSeconds = ({ count = 1, interval_seconds = INTERVAL_SECONDS }: Pace): number =>
  (count - 1) * interval_seconds;

export function sendSeconds(pace: Pace): number {
  const { count = 1 } = pace;
  // Of many events, not every one is allowed its whole timeout, or a run could last for hours.
  return START_SECONDS + spreadSeconds(pace) + Math.min(count * timeoutOf(pace), count + LONGEST_TIMEOUT_SECONDS);
}

/** One at a time, and none again. The first that fails ends the sending. */
export async function sendEach(pace: Pace, sendOne: () => Promise<void>): Promise<void> {
  const { count = 1, interval_seconds = INTERVAL_SECONDS } = pace;
  const worker = process.ppid;
  for (let left = count; left > 0; left--) {
    // With the worker dead, there may be nobody left to heed the kill switch.
    if (process.ppid !== worker) throw new SmithError('The worker died while the events were being sent.');
    await Promise.all([sendOne(), left > 1 && sleep(interval_seconds * 1000)]);
  }
}
