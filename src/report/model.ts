// This module works out what the report says, from the registry and the evidence, and gives it as JSON. The page and
// the Markdown only lay it out.

import { whyNoLongerPass } from '../compat/rejudge.js';
import { pathsOf } from '../evidence/alert-path-schema.js';
import type { Join } from '../evidence/audit-graph.js';
import { type AuditLine, type Damage, damagedRecordOf } from '../evidence/audit-lines.js';
import type { StoredRecord } from '../evidence/record.js';
import { isProof, type Standing, standingOf, STANDINGS, wasOnlyLate } from '../evidence/standing.js';
import { type ReportedFinding, reportedFindings } from '../findings/finding-status.js';
import type { FiledFinding } from '../findings/finding-text.js';
import type { Coverage, CoveredRule } from '../rules/coverage/coverage.js';
import { isBroken } from '../rules/scan/result.js';
import { groupBy } from '../shared/group.js';
import { controlsOf, type TargetCard } from '../shared/target.js';
import { iso } from '../shared/text.js';
import { controlsFrom, type Judgement, type ReportedControl, type TargetHistory } from './controls.js';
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

export interface ReportedTarget extends Judgement {
  id: string;
  /** Null where neither a valid registry entry nor a record describes it. */
  about: {
    system: string;
    env: string;
    owner: string | null;
    hypothesis: string;
    /** Several are joined by semicolons. The report's `controls` has each apart. */
    control: string | null;
    drill?: string;
  } | null;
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
  controls: ReportedControl[];
  /** The registry entries that are not valid, and whose controls are therefore not known. */
  invalid_targets: string[];
  /** Runs that were asked for by a name that is no target's. */
  unknown_targets: { name: string; refusals: number }[];
  /** Worst first. */
  targets: ReportedTarget[];
  trail: { head: string | null; audit_lines: number; records: number; unchained: string[]; joins: Join[] };
}

export interface ReportInput {
  nowMs: number;
  period: Period;
  targets: { settings: TargetCard; definitionHash: string; scriptsHash: string | null; fileDigests?: string[] }[];
  /** The ids of registry entries that are not valid. */
  invalidIds: string[];
  /** Trusted records, oldest first. */
  runs: Pick<ReportedRun, 'path' | 'record'>[];
  unchained: string[];
  damage: Damage[];
  audit: { lines: AuditLine[]; head: string | null; joins: Join[]; damage: Damage[] };
  findings: FiledFinding[];
  coverage: Coverage | null;
  /** Why each target's PASS no longer holds, by what its servers say now. */
  lapses: Map<string, string>;
}

const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');

function refusalOf({ at, event, gate, reason, by }: AuditLine): Refusal {
  if (event === 'refusal') return { at, outcome: 'refused', gate: textOf(gate), reason: textOf(reason) };
  return { at, outcome: 'declined', gate: 'approval', reason: textOf(reason) || `Declined by ${textOf(by)}.` };
}

function aboutOf(settings: TargetCard | undefined, last: StoredRecord | undefined): ReportedTarget['about'] {
  const source = settings ?? last;
  if (!source) return null;
  const { system, env, hypothesis } = source;
  const owner = 'owner' in source ? textOf(source.owner) : null;
  const drill = 'drill' in source ? source.drill : undefined;
  const control = controlsOf(settings ?? {}).join('; ') || null;
  return { system, env, owner, hypothesis, control, ...(drill && { drill }) };
}

/** `broken` are the target's rules of all time. Where its PASS says which it followed, only those count. */
function whyBroken(pass: StoredRecord, broken: CoveredRule[]): string | undefined {
  const paths = pathsOf(pass);
  const own = broken.find(({ name }) => paths.length === 0 || paths.some(({ rule }) => rule?.name === name));
  return own && `Its rule ${own.name} cannot fire or would reach nobody. See "smith scan".`;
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
    input.damage
      .flatMap((found) => damagedRecordOf(found).map((named) => ({ ...named, path: found.path })))
      .filter(({ day }) => byEnd(day))
      .sort((a, b) => a.day.localeCompare(b.day)),
    ({ id }) => id,
  );
  const broken = groupBy(
    (input.coverage?.rules ?? []).filter(isBroken).flatMap((rule) => rule.targets.map((id) => ({ id, rule }))),
    ({ id }) => id,
  );

  const byRecords = (id: string, records: StoredRecord[]): Pick<ReportedTarget, 'standing' | 'why'> => {
    const entry = entries.get(id);
    if (invalid.has(id))
      return { standing: 'inconclusive', why: 'Its registry entry is not valid. Run "smith validate".' };
    if (!entry) return { standing: 'not_enrolled', why: 'It is not in the registry.' };
    if (!entry.settings.enabled) return { standing: 'not_enrolled', why: 'It is disabled in the registry.' };
    // The registry does not say what a definition was in the past.
    const { definitionHash, scriptsHash, fileDigests } = entry;
    const hashes = isOver ? { definitionHash: null } : { definitionHash, scriptsHash, fileDigests };
    const damagedDays = (damaged.get(id) ?? []).map(({ day }) => day);
    return standingOf(records, { ...hashes, retestDays: entry.settings.retest_days, nowMs: asOfMs }, damagedDays);
  };
  const judged = (id: string, records: StoredRecord[]): Judgement => {
    const { standing, why } = byRecords(id, records);
    // Today's rules say nothing of a period that is over.
    const pass = standing === 'proven' && !isOver && records.findLast(isProof);
    const lapse = pass && (input.lapses.get(id) ?? whyBroken(pass, broken.get(id)?.map(({ rule }) => rule) ?? []));
    if (lapse) return { standing: 'stale', late: false, why: `${why} ${lapse}` };
    return { standing, late: standing === 'blind' && wasOnlyLate(records), why };
  };
  const reported = (id: string): ReportedTarget => {
    const all = runs.get(id) ?? [];
    const shown = all.filter(({ record }) => inPeriod(record.timestamp));
    const records = all.map(({ record }) => record);
    return {
      id,
      ...judged(id, records),
      about: aboutOf(entries.get(id)?.settings, all.at(-1)?.record),
      trends: trendsOf(shown.map(({ record }) => record)),
      runs: shown.map(({ path, record }) => ({ path, record, doubts_today: whyNoLongerPass(record) })).reverse(),
      refusals: (refusals.get(id) ?? []).map(refusalOf).reverse(),
    };
  };

  const isUnknown = (id: string): boolean =>
    !entries.has(id) && !invalid.has(id) && !runs.has(id) && !refusals.get(id)?.some(({ gate }) => gate !== 'enrolled');
  const known = [...new Set([...entries.keys(), ...invalid, ...runs.keys(), ...refusals.keys()])]
    .filter((id) => !isUnknown(id))
    .sort()
    .map(reported);
  const targets = known.filter(
    (target) => entries.has(target.id) || invalid.has(target.id) || target.runs[0] || target.refusals[0],
  );
  const findings = reportedFindings(
    input.findings.filter(({ timestamp }) => byEnd(timestamp)),
    runs,
  ).filter(({ state, timestamp, answered_by }) => state === 'open' || inPeriod(answered_by?.timestamp ?? timestamp));
  const openFindings = groupBy(
    findings.filter(({ state }) => state === 'open'),
    ({ target }) => target,
  );
  const historyOf = ({ id, about }: ReportedTarget): TargetHistory | [] => {
    if (!about) return [];
    const settings = entries.get(id)?.settings;
    return {
      id,
      named: settings && controlsOf(settings),
      isInvalid: invalid.has(id),
      about,
      runs: runs.get(id) ?? [],
      damaged: damaged.get(id) ?? [],
      openFindings: openFindings.get(id) ?? [],
      judge: (records) => judged(id, records),
    };
  };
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
    findings,
    coverage: input.coverage,
    controls: controlsFrom(known.flatMap(historyOf), { inPeriod, isLogWhole: input.audit.damage.length === 0 }),
    invalid_targets: [...invalid],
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

/** The report as one JSON value, a target at a time, since the targets hold every record. */
export function* reportJson({ targets, ...rest }: Report): Generator<string> {
  yield JSON.stringify(rest, null, 2).replace(/\n\}$/, ',\n  "targets": [');
  for (const [index, target] of targets.entries()) {
    yield `${index === 0 ? '' : ','}\n${JSON.stringify(target, null, 2)}`.replaceAll('\n', '\n    ');
  }
  yield '\n  ]\n}\n';
}
