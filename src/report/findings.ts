import type { FiledFinding } from '../domain/evidence/finding.js';
import { isProof, summaryOf } from '../domain/evidence/standing.js';
import { hasTimeline, type StoredRecord } from '../domain/record.js';
import { SEVERITIES } from '../domain/verdict/issues.js';
import { judge } from '../domain/verdict/judge.js';

export interface ReportedFinding extends Omit<FiledFinding, 'path'> {
  /** Null where a record names the finding and its file is gone. */
  path: string | null;
  /** `answered`: a later run passed. `closed`: a person closed it, and no run has shown that the gap is gone. */
  state: 'open' | 'answered' | 'closed';
  what: string | null;
  /** The path of the record that raised it. */
  record: string | null;
  answered_by: { path: string; timestamp: string } | null;
}

interface Run {
  path: string;
  record: StoredRecord;
}

/** Any other status, a mistyped one too, leaves a finding open. */
const CLOSED =
  /^(closed|resolved|fixed|done|remediated|accepted|risk.accepted|dismissed|duplicate|won.?t.?fix|false.positive)$/;

const findingIdOf = (record: StoredRecord): string | null => (hasTimeline(record) ? record.finding_id : null);

/** Deleting a finding's file does not close it. */
function unfiled({ record }: Run, filedIds: Set<string>): (Omit<FiledFinding, 'path'> & { path: null })[] {
  if (!hasTimeline(record) || record.finding_id === null || filedIds.has(record.finding_id)) return [];
  const { finding_id: id, timestamp, target, owner } = record;
  const severity = judge(record.timeline, record.rules).severity ?? '';
  return [{ id, path: null, timestamp, severity, target, owner, status: 'open' }];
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
        state: answer ? 'answered' : CLOSED.test(finding.status) ? 'closed' : 'open',
        what: source ? summaryOf(source.record) : null,
        record: source?.path ?? null,
        answered_by: answer ? { path: answer.path, timestamp: answer.record.timestamp } : null,
      };
    })
    .sort((a, b) => rank(b) - rank(a) || Date.parse(a.timestamp) - Date.parse(b.timestamp));
}
