// This module says of each finding whether it is open, closed by a person, or answered by a later PASS.

import type { FiledFinding } from '../domain/evidence/finding.js';
import { isProof } from '../domain/evidence/standing.js';
import { hasTimeline, type StoredRecord } from '../domain/record.js';
import { SEVERITIES } from '../domain/verdict/issues.js';
import { judge } from '../domain/verdict/judge.js';
import { reasonsOf } from './reasons.js';

export interface ReportedFinding extends Omit<FiledFinding, 'path'> {
  /** Null where a record names the finding and its file is gone. */
  path: string | null;
  /** `answered`: a later run passed. `closed`: a person closed it, and no run has shown that the gap is gone. */
  state: 'open' | 'answered' | 'closed';
  what: string | null;
  /** The path of the record that raised it. */
  record: string | null;
  /** `edit` says what changed in the registry between the run that raised it and that PASS. */
  answered_by: { path: string; timestamp: string; edit: string | null } | null;
}

interface Run {
  path: string;
  record: StoredRecord;
}

/** Any other status, a mistyped one too, leaves a finding open. */
const CLOSED =
  /^(closed|resolved|fixed|done|remediated|accepted|risk.accepted|dismissed|duplicate|won.?t.?fix|false.positive)$/;

export const isClosed = (status: string): boolean => CLOSED.test(status);

const findingIdOf = (record: StoredRecord): string | null => (hasTimeline(record) ? record.finding_id : null);

/** Deleting a finding's file does not close it. */
function unfiled({ record }: Run, filedIds: Set<string>): (Omit<FiledFinding, 'path'> & { path: null })[] {
  if (!hasTimeline(record) || record.finding_id === null || filedIds.has(record.finding_id)) return [];
  const { finding_id: id, timestamp, target, owner } = record;
  const severity = judge(record.timeline, record.rules).severity ?? '';
  return [{ id, path: null, timestamp, severity, target, owner, status: 'open' }];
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

/** The most severe first, and then the oldest. `runs` holds each target's runs, oldest first. */
export function reportedFindings(filed: FiledFinding[], runs: Map<string, Run[]>): ReportedFinding[] {
  const raising = [...runs.values()].flat().filter(({ record }) => findingIdOf(record));
  const raisedBy = new Map(raising.map((run) => [findingIdOf(run.record), run]));
  const filedIds = new Set(filed.map(({ id }) => id));
  const rank = ({ severity }: ReportedFinding): number => SEVERITIES.findIndex((known) => known === severity);

  return [...filed, ...raising.flatMap((run) => unfiled(run, filedIds))]
    .map((finding): ReportedFinding => {
      const source = raisedBy.get(finding.id);
      const raisedAt = Date.parse(finding.timestamp);
      const answer = runs
        .get(finding.target)
        ?.find(({ record }) => isProof(record) && !findingIdOf(record) && Date.parse(record.timestamp) > raisedAt);
      return {
        ...finding,
        state: answer ? 'answered' : isClosed(finding.status) ? 'closed' : 'open',
        what: source ? reasonsOf(source.record).verdict : null,
        record: source?.path ?? null,
        answered_by: answer
          ? { path: answer.path, timestamp: answer.record.timestamp, edit: editBetween(source?.record, answer.record) }
          : null,
      };
    })
    .sort((a, b) => rank(b) - rank(a) || Date.parse(a.timestamp) - Date.parse(b.timestamp));
}
