// This module works out what the report says, from the registry and the evidence. The page, the Markdown and the JSON
// only lay it out.

import type { Coverage } from '../domain/alert-path/coverage.js';
import { type AuditLine, type Damage, damagedRecordOf } from '../domain/audit.js';
import type { Join } from '../domain/evidence/audit-graph.js';
import type { FiledFinding } from '../domain/evidence/finding.js';
import { type Standing, standingOf, STANDINGS, wasOnlyLate } from '../domain/evidence/standing.js';
import { groupBy } from '../domain/group.js';
import type { StoredRecord } from '../domain/record.js';
import type { TargetSettings } from '../domain/target.js';
import { iso } from '../domain/text.js';
import { doubtsToday } from '../domain/verdict/today.js';
import { type ReportedFinding, reportedFindings } from './findings.js';
import type { Period } from './period.js';
import { type Trend, trendsOf } from './trend.js';

export interface ReportedRun {
  path: string;
  record: StoredRecord;
  /** Of a version 1 PASS: why today's rules would not give it. It stands all the same. */
  doubts_today: string[];
}

export interface Refusal {
  at: string;
  outcome: 'refused' | 'declined';
  gate: string;
  reason: string;
}

export interface ReportedTarget {
  id: string;
  standing: Standing;
  /** It stands as `blind`, though all that is wrong is that a signal was late. */
  late: boolean;
  why: string;
  /** Null where neither a valid registry entry nor a record describes it. */
  about: { system: string; env: string; owner: string | null; hypothesis: string; control: string | null } | null;
  trends: Trend[];
  /** Those of the period, newest first. */
  runs: ReportedRun[];
  refusals: Refusal[];
}

export interface Report {
  generated_at: string;
  period: { label: string; since: string | null; until: string | null };
  /** The moment for which the standings hold: now, or the end of a period that is over. */
  as_of: string;
  summary: Record<Standing, number>;
  damage: Damage[];
  findings: ReportedFinding[];
  /** Null where no target has a Prometheus probe. */
  coverage: Coverage | null;
  /** Runs that were asked for by a name that is no target's. */
  unknown_targets: { name: string; refusals: number }[];
  /** Worst first. */
  targets: ReportedTarget[];
  trail: { head: string | null; audit_lines: number; records: number; unchained: string[]; joins: Join[] };
}

export interface ReportInput {
  nowMs: number;
  period: Period;
  targets: { settings: TargetSettings; definitionHash: string; scriptsHash: string | null }[];
  /** The ids of registry entries that are not valid. */
  invalidIds: string[];
  /** Trusted records, oldest first. */
  runs: Pick<ReportedRun, 'path' | 'record'>[];
  unchained: string[];
  damage: Damage[];
  audit: { lines: AuditLine[]; head: string | null; joins: Join[] };
  findings: FiledFinding[];
  coverage: Coverage | null;
}

const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');

function refusalOf({ at, event, gate, reason, by }: AuditLine): Refusal {
  if (event === 'refusal') return { at, outcome: 'refused', gate: textOf(gate), reason: textOf(reason) };
  return { at, outcome: 'declined', gate: 'approval', reason: textOf(reason) || `Declined by ${textOf(by)}.` };
}

function aboutOf(settings: TargetSettings | undefined, last: StoredRecord | undefined): ReportedTarget['about'] {
  const source = settings ?? last;
  if (!source) return null;
  const { system, env, hypothesis } = source;
  const owner = 'owner' in source ? textOf(source.owner) : null;
  return { system, env, owner, hypothesis, control: settings?.attested_control ?? null };
}

export function reportOf(input: ReportInput): Report {
  const { nowMs, period } = input;
  const isOver = period.untilMs !== null && period.untilMs < nowMs;
  const asOfMs = Math.min(nowMs, period.untilMs ?? Infinity);
  const byEnd = (time: string): boolean => Date.parse(time) <= (period.untilMs ?? Infinity);
  const inPeriod = (time: string): boolean => byEnd(time) && Date.parse(time) >= (period.sinceMs ?? -Infinity);

  const entries = new Map(input.targets.map((entry) => [entry.settings.id, entry]));
  const invalid = new Set(input.invalidIds);
  const runs = groupBy(
    input.runs.filter(({ record }) => byEnd(record.timestamp)),
    ({ record }) => record.target,
  );
  const refusals = groupBy(
    input.audit.lines.filter(({ event, at }) => (event === 'refusal' || event === 'decline') && inPeriod(at)),
    (line) => textOf(line.target),
  );
  const damaged = groupBy(
    input.damage.flatMap(damagedRecordOf).filter(({ day }) => byEnd(day)),
    ({ id }) => id,
  );

  const judged = (id: string, records: StoredRecord[]): Pick<ReportedTarget, 'standing' | 'why'> => {
    const entry = entries.get(id);
    if (invalid.has(id))
      return { standing: 'inconclusive', why: 'Its registry entry is not valid. Run "smith validate".' };
    if (!entry) return { standing: 'not_enrolled', why: 'It is not in the registry.' };
    if (!entry.settings.enabled) return { standing: 'not_enrolled', why: 'It is disabled in the registry.' };
    // The registry does not say what a definition was in the past.
    const { definitionHash, scriptsHash } = entry;
    const hashes = isOver ? { definitionHash: null } : { definitionHash, scriptsHash };
    const damagedDays = (damaged.get(id) ?? []).map(({ day }) => day);
    return standingOf(records, { ...hashes, retestDays: entry.settings.retest_days, nowMs: asOfMs }, damagedDays);
  };
  const reported = (id: string): ReportedTarget => {
    const all = runs.get(id) ?? [];
    const shown = all.filter(({ record }) => inPeriod(record.timestamp));
    const records = all.map(({ record }) => record);
    const { standing, why } = judged(id, records);
    return {
      id,
      standing,
      late: standing === 'blind' && wasOnlyLate(records),
      why,
      about: aboutOf(entries.get(id)?.settings, all.at(-1)?.record),
      trends: trendsOf(shown.map(({ record }) => record)),
      runs: shown.map(({ path, record }) => ({ path, record, doubts_today: doubtsToday(record) })).reverse(),
      refusals: (refusals.get(id) ?? []).map(refusalOf).reverse(),
    };
  };

  const isUnknown = (id: string): boolean =>
    !entries.has(id) && !invalid.has(id) && !runs.has(id) && !refusals.get(id)?.some(({ gate }) => gate !== 'enrolled');
  const targets = [...new Set([...entries.keys(), ...invalid, ...runs.keys(), ...refusals.keys()])]
    .filter((id) => !isUnknown(id))
    .sort()
    .map(reported)
    .filter((target) => entries.has(target.id) || invalid.has(target.id) || target.runs[0] || target.refusals[0]);
  const byStanding = groupBy(targets, ({ standing }) => standing);
  const counts = STANDINGS.map((standing) => [standing, byStanding.get(standing)?.length ?? 0]);
  return {
    generated_at: iso(nowMs),
    period: {
      label: period.label,
      since: period.sinceMs === null ? null : iso(period.sinceMs),
      until: period.untilMs === null ? null : iso(period.untilMs),
    },
    as_of: iso(asOfMs),
    summary: Object.fromEntries(counts) as Report['summary'],
    damage: input.damage,
    findings: reportedFindings(
      input.findings.filter(({ timestamp }) => byEnd(timestamp)),
      runs,
    ).filter(({ state, timestamp, answered_by }) => state === 'open' || inPeriod(answered_by?.timestamp ?? timestamp)),
    coverage: input.coverage,
    unknown_targets: [...refusals].flatMap(([name, lines]) =>
      isUnknown(name) ? { name, refusals: lines.length } : [],
    ),
    targets: STANDINGS.flatMap((standing) => byStanding.get(standing) ?? []),
    trail: {
      head: input.audit.head,
      audit_lines: input.audit.lines.length,
      records: input.runs.length,
      unchained: input.unchained,
      joins: input.audit.joins,
    },
  };
}
