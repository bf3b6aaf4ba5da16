// This module words what a run saw of clocks. Where they are wrong, the result names them and blames no monitoring.

import { seconds } from '../text.js';
import type { Skew, Timeline } from '../timeline.js';
import { type Issue, issue } from './issues.js';
import { afterInject, turnedEarly } from './signals.js';

export const stepIssues = (steps: Timeline['clock_steps'], injectAt: number): Issue[] =>
  steps.slice(0, 1).map(({ at, ms }) => {
    const step = `stepped ${ms < 0 ? 'back' : 'forward'} by ${seconds(Math.abs(ms) / 1000)}, ${afterInject(at, injectAt)}`;
    return issue(
      'interrupted',
      `The wall clock of Smith's host ${step}, so the times of samples cannot be trusted. Run it again.`,
    );
  });

export function skewSentence({ source, ms, inferred }: Skew): string {
  const by = seconds(Math.abs(ms) / 1000);
  return inferred
    ? `Samples of ${source} were dated ${by} or more before they could be read. A scrape that hangs until its timeout does that, as does a clock that is behind Smith's.`
    : `The clock of ${source} is ${by} ${ms < 0 ? 'behind' : 'ahead of'} Smith's. Synchronise the two.`;
}

/** A signal that seems to predate the fault, from a run with a skewed clock, may be nothing but that skew. */
export function skewIssues({ skews, alerts, probe }: Timeline, faultAt: number): Issue[] {
  const isMisdated = alerts.some(
    ({ seen_at, dismissed }) =>
      seen_at === null && dismissed.some((why) => why === 'began_before_inject' || why === 'began_in_future'),
  );
  if (skews.length === 0 || !(isMisdated || turnedEarly(probe, faultAt))) return [];
  return [
    issue('interrupted', 'A signal is dated outside the fault, and clock skew may be all that is wrong with it.'),
  ];
}
