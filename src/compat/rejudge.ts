// This module asks whether today's rules would give a PASS that a version 1 record holds. The record stands either way.

import { judge, windowOf } from '../claims/judge.js';
import { flapped } from '../claims/spans.js';
import type { Span } from '../claims/timeline.js';
import { hasTimeline, type StoredRecord } from '../evidence/record.js';

/** Version 1 took a timeout for a denial, and kept only how long its reads took together. */
const wasSlowToAnswer = ({ from, to, reads }: Span, pollSeconds: number): boolean =>
  (to - from) / reads > Math.max(1000, 1500 * pollSeconds);

/** One sentence for each reason why they would not; none for any other record. */
export function whyNoLongerPass(record: StoredRecord): string[] {
  if (!hasTimeline(record) || record.rules.version > 1 || record.verdict !== 'PASS') return [];
  const { timeline, rules } = record;
  // The clocks now start with the inject, and not at its end.
  const retimed = { ...timeline, fault_at: timeline.inject_at, fault_sure_at: timeline.fault_at };
  const { issues } = judge(retimed, { ...rules, version: 2, must_deny: false });
  const window = windowOf(timeline);
  const mayHaveFlapped = window && (timeline.restore?.attempts ?? 0) > 1 && flapped(timeline.probe, window);
  const wasSilent = timeline.must_deny.some((span) => wasSlowToAnswer(span, rules.service_poll_interval_seconds));
  return [
    ...issues.filter(({ effect }) => effect !== 'none').map(({ sentence }) => sentence),
    ...(wasSilent ? ['must_deny was slow to answer, and silence may have been taken for a denial.'] : []),
    ...(mayHaveFlapped
      ? ['The restore action failed at least once, and a probe that flapped is all that confirmed it.']
      : []),
  ];
}
