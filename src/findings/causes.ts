// This module follows each finding by its causes, so that a target has one open finding for a cause however often it
// is run. A finding stands for the gravest causes of its run. A lesser one gets a finding once those are gone.

import { judge } from '../claims/judge.js';
import { hasTimeline, type RunRecord, type StoredRecord } from '../evidence/record.js';
import { isProof } from '../evidence/standing.js';
import { ALERT_MISSES, diagnosisOf } from '../rules/path/diagnosis.js';
import { groupBy } from '../shared/group.js';
import type { FiledFinding } from './finding-text.js';

export interface Run {
  path: string;
  record: StoredRecord;
}

export interface FollowedFinding extends Omit<FiledFinding, 'path'> {
  /** Null where a record names the finding and its file is gone. */
  path: string | null;
  /** `answered`: a later run passed. `closed`: a person closed it, and no run has shown that the gap is gone. */
  state: 'open' | 'answered' | 'closed';
  /** The runs that name it, oldest first. */
  runs: Run[];
  /** Those that no PASS has answered. */
  causes: string[];
  answer: Run | undefined;
}

/** Any other status, a mistyped one too, leaves a finding open. */
const CLOSED =
  /^(closed|resolved|fixed|done|remediated|accepted|risk.accepted|dismissed|duplicate|won.?t.?fix|false.positive)$/;

export const isClosed = (status: string): boolean => CLOSED.test(status);

const findingIdOf = ({ record }: Run): string | null => (hasTimeline(record) ? record.finding_id : null);

/** A row of the verdict table at its severity. An alert that is missed for another reason needs another fix. */
function causesIn(record: StoredRecord): { all: string[]; gravest: string[]; severity: string } {
  if (!hasTimeline(record) || record.finding_id === null) return { all: [], gravest: [], severity: '' };
  const { issues, severity } = judge(record.timeline, record.rules);
  const reasons = diagnosisOf(record)?.causes ?? record.timeline.alerts.flatMap(({ dismissed }) => dismissed);
  const named = (some: typeof issues): string[] =>
    some.map((found) => [found.severity, found.kind, ...(ALERT_MISSES.includes(found.kind) ? reasons : [])].join(' '));
  return {
    all: named(issues),
    gravest: named(issues.filter((found) => found.severity === severity)),
    severity: severity ?? '',
  };
}

function followed(
  finding: Omit<FiledFinding, 'path'> & { path: string | null },
  own: Run[],
  all: Run[],
): FollowedFinding {
  const answerTo = (cause: string): Run | undefined => {
    const seen = own.findLast(({ record }) => causesIn(record).all.includes(cause));
    const sinceMs = Date.parse(seen?.record.timestamp ?? finding.timestamp);
    return all.slice(seen ? all.indexOf(seen) : 0).find(({ record }) => {
      if (!isProof(record) || Date.parse(record.timestamp) <= sinceMs) return false;
      const shown = causesIn(record);
      return cause === finding.id ? shown.severity !== finding.severity : !shown.all.includes(cause);
    });
  };
  // With no sound record its cause is unknown, so its id stands in, and any finding as grave could be the same.
  const known = own[0] ? causesIn(own[0].record).gravest : [];
  const causes = known.length > 0 ? known : [finding.id];
  const answers = causes.map(answerTo);
  const left = causes.filter((_, index) => !answers[index]);
  const answer = left.length === 0 ? all[Math.max(...answers.map((run) => (run ? all.indexOf(run) : -1)))] : undefined;
  const state = answer ? 'answered' : isClosed(finding.status) ? 'closed' : 'open';
  return { ...finding, state, runs: own, causes: left, answer };
}

/** One target's findings, oldest first, from its files and its runs. Deleting a finding's file does not close it. */
export function followFindings(filed: FiledFinding[], runs: Run[]): FollowedFinding[] {
  const naming = groupBy(runs.filter(findingIdOf), (run) => findingIdOf(run) ?? '');
  const filedIds = new Set(filed.map(({ id }) => id));
  const unfiled = [...naming].flatMap(([id, [first]]) => {
    if (filedIds.has(id) || !first || !hasTimeline(first.record)) return [];
    const { timestamp, target, owner } = first.record;
    return { id, path: null, timestamp, severity: causesIn(first.record).severity, target, owner, status: 'open' };
  });
  return [...filed, ...unfiled]
    .sort((a, b) => Date.parse(a.timestamp) - Date.parse(b.timestamp))
    .map((finding) => followed(finding, naming.get(finding.id) ?? [], runs));
}

/** The first open finding for one of these causes, if each of them has one. */
export function findingFor(causes: string[], findings: FollowedFinding[]): FollowedFinding | undefined {
  const holders = causes.map((cause) => findings.find((it) => it.state === 'open' && it.causes.includes(cause)));
  return holders.every(Boolean) ? holders[0] : undefined;
}

/** The open finding that a new run would only repeat. */
export const repeatedBy = (record: RunRecord, findings: FollowedFinding[]): FollowedFinding | undefined =>
  findingFor(causesIn(record).gravest, findings);
