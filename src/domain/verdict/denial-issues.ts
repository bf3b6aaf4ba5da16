// This module judges `must_deny`. A check holds only where its requests were seen to be denied under the fault.

import type { RunRecord } from '../record.js';
import { seconds } from '../text.js';
import type { DenialTrace, Rules, Timeline } from '../timeline.js';
import { type Issue, issue } from './issues.js';
import { healthyAfterDetection, longestPauseMs, pauseIssues, pauseLimitMs, provingFrom } from './service.js';
import { lostIssue } from './signal-issues.js';
import { afterInject, type FaultWindow } from './signals.js';
import { isTurned, lostOracle } from './spans.js';

function throughIssue(
  name: string,
  { sent_at, answered_at, answer }: NonNullable<DenialTrace['through']>,
  injectAt: number,
): Issue {
  const waitedMs = answered_at - sent_at;
  const wait = waitedMs >= 1000 ? `, after a wait of ${seconds(waitedMs / 1000)}` : '';
  return issue(
    'failed_open',
    `A request that must be denied (${name}) got through ${afterInject(answered_at, injectAt)}: ${answer}${wait}.`,
  );
}

/** What the failsafe ends a fault for. A version 1 timeline has spans in place of traces. */
export function denialTrips(
  { denials, must_deny }: Pick<Timeline, 'denials' | 'must_deny'>,
  injectAt: number,
  rules: Rules,
): { through: Issue[]; lost: Issue[] } {
  const turned = must_deny.find(isTurned);
  const checks =
    rules.version > 1
      ? denials
      : [
          {
            name: 'must_deny',
            lost: lostOracle(must_deny),
            through: turned && { sent_at: turned.from, answered_at: turned.from, answer: 'a success' },
          },
        ];
  return {
    through: checks.flatMap(({ name, through }) => (through ? [throughIssue(name, through, injectAt)] : [])),
    lost: checks.flatMap(({ name, lost }) =>
      lost ? [lostIssue(`The must_deny check (${name})`, { ...lost, cause: 'unreadable' })] : [],
    ),
  };
}

function gapsIn(trace: DenialTrace, { probe, stop }: Timeline, window: FaultWindow, rules: Rules): Issue[] {
  const what = `must_deny (${trace.name})`;
  const isProven = (trace.denied_until ?? 0) >= provingFrom(probe, window);
  const silentMs = window.endAt - (trace.open_since ?? window.endAt);
  // After a normal end, what is still open was sent while the run waited for the answers that it needed.
  if (silentMs > 0 && (!isProven || (stop.reason !== 'observed' && silentMs > pauseLimitMs(rules)))) {
    const sentence =
      `A request of ${what} had no answer in ${seconds(silentMs / 1000)}, and silence is no denial. ` +
      'Raise max_duration_seconds, or set silence_denies if the control drops what it refuses.';
    return [issue('oracle_lost', sentence)];
  }
  if (!isProven) return [issue('interrupted', `No request of ${what} was denied after the fault was detected.`)];
  const sinceDenialMs = (trace.open_since ?? window.endAt) - (trace.denied_until ?? 0);
  return pauseIssues(
    what,
    Math.max(trace.longest_pause_ms, sinceDenialMs, window.endAt - (trace.last_sent_at ?? 0)),
    rules,
  );
}

/** Where the denials are too few to vouch for the whole window. */
export function denialGaps(timeline: Timeline, window: FaultWindow, rules: Rules): Issue[] {
  const { denials, must_deny, probe } = timeline;
  if (!rules.must_deny) return [];
  if (rules.version > 1 && denials.length > 0)
    return denials.flatMap((trace) => gapsIn(trace, timeline, window, rules));
  const isSeen = rules.version === 1 && healthyAfterDetection(must_deny, probe, window);
  return [
    ...pauseIssues('must_deny', longestPauseMs(must_deny, window.injectAt, window.endAt), rules),
    ...(isSeen ? [] : [issue('interrupted', 'No request of must_deny was denied after the fault was detected.')]),
  ];
}

/** `window` is there only for a run that watched to the end. */
export function denialResults(
  timeline: Timeline,
  window: FaultWindow | undefined,
  rules: Rules,
): RunRecord['must_deny'] {
  return timeline.denials.map((trace) => {
    const { name, denied, answers, through } = trace;
    if (through) return { name, held: false, denied, answers: [...answers, through.answer] };
    return { name, held: window && gapsIn(trace, timeline, window, rules).length === 0 ? true : null, denied, answers };
  });
}
