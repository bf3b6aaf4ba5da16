// This module parts a record's reasons into those that give its verdict and the remarks on its evidence, so that the
// report can lead with the first.

import { summaryOf } from '../domain/evidence/standing.js';
import { hasTimeline, type StoredRecord } from '../domain/record.js';
import { judge } from '../domain/verdict/judge.js';

export function reasonsOf(record: StoredRecord): { verdict: string; remarks: string } {
  if (!hasTimeline(record)) return { verdict: summaryOf(record), remarks: '' };
  // A record lists a sentence for each issue first. With no issue, its first sentence says that it passed.
  const count = Math.max(1, judge(record.timeline, record.rules).issues.length);
  return { verdict: record.reasons.slice(0, count).join(' '), remarks: record.reasons.slice(count).join(' ') };
}
