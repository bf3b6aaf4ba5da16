// This module says of each finding whether it is open, closed by a person or answered by a later run, and which of a
// record's reasons give its verdict.

import { SEVERITIES } from '../claims/claim.js';
import { judge } from '../claims/judge.js';
import { hasTimeline, type StoredRecord } from '../evidence/record.js';
import { summaryOf } from '../evidence/standing.js';
import { groupBy } from '../shared/group.js';
import { findingFor, type FollowedFinding, followFindings, type Run } from './causes.js';
import type { FiledFinding } from './finding-text.js';

export function reasonsOf(record: StoredRecord): { verdict: string; remarks: string } {
  if (!hasTimeline(record)) return { verdict: summaryOf(record), remarks: '' };
  // A record lists a sentence for each issue first. With no issue, its first sentence says that it passed.
  const count = Math.max(1, judge(record.timeline, record.rules).issues.length);
  return { verdict: record.reasons.slice(0, count).join(' '), remarks: record.reasons.slice(count).join(' ') };
}

export interface ReportedFinding extends Omit<FollowedFinding, 'runs' | 'causes' | 'answer'> {
  what: string | null;
  /** The path of the record that raised it. */
  record: string | null;
  /** The later runs that showed its cause. `file` is a second finding for it, as an older release or a merge leaves. */
  repeats: { record: string; timestamp: string; file: string | null }[];
  /** `edit` says what changed in the registry between the run that raised it and that PASS. */
  answered_by: { path: string; timestamp: string; edit: string | null } | null;
}

/** A PASS after the probe was swapped or the SLA raised need not mean that anything was mended. */
function editBetween(raised: StoredRecord | undefined, passed: StoredRecord): string | null {
  if (!raised || !hasTimeline(raised) || !hasTimeline(passed)) return null;
  if (raised.definition_hash === passed.definition_hash) return null;
  const slas = (['detect_sla_seconds', 'alert_sla_seconds', 'failover_tolerance_seconds'] as const)
    .filter((key) => raised.rules[key] !== passed.rules[key])
    .map((key) => `${key} went from ${raised.rules[key]} to ${passed.rules[key]}`);
  const what = slas.length > 0 ? slas.join(', and ') : 'the edit was to a probe, an alert source, an action or a limit';
  return `The target's definition was edited before that PASS: ${what}. The PASS may test less than the run that failed.`;
}

const asRepeats = (runs: Run[], file: string | null): ReportedFinding['repeats'] =>
  runs.map(({ path, record }) => ({ record: path, timestamp: record.timestamp, file }));

function reported({ runs: [source, ...later], causes, answer, ...finding }: FollowedFinding): ReportedFinding {
  return {
    ...finding,
    what: source ? reasonsOf(source.record).verdict : null,
    record: source?.path ?? null,
    repeats: asRepeats(later, null),
    answered_by: answer
      ? { path: answer.path, timestamp: answer.record.timestamp, edit: editBetween(source?.record, answer.record) }
      : null,
  };
}

function withRepeatsFolded(findings: FollowedFinding[]): ReportedFinding[] {
  const listed = new Map<FollowedFinding, ReportedFinding>();
  const open: FollowedFinding[] = [];
  for (const finding of findings) {
    const first = finding.state === 'open' ? findingFor(finding.causes, open) : undefined;
    if (first) listed.get(first)?.repeats.push(...asRepeats(finding.runs, finding.path));
    else listed.set(finding, reported(finding));
    if (!first && finding.state === 'open') open.push(finding);
  }
  return [...listed.values()];
}

/** The most severe first, and then the oldest. `runs` holds each target's runs, oldest first. */
export function reportedFindings(filed: FiledFinding[], runs: Map<string, Run[]>): ReportedFinding[] {
  const files = groupBy(filed, ({ target }) => target);
  const rank = ({ severity }: ReportedFinding): number => SEVERITIES.findIndex((known) => known === severity);
  return [...new Set([...files.keys(), ...runs.keys()])]
    .flatMap((target) => withRepeatsFolded(followFindings(files.get(target) ?? [], runs.get(target) ?? [])))
    .sort((a, b) => rank(b) - rank(a) || Date.parse(a.timestamp) - Date.parse(b.timestamp));
}
