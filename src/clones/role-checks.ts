// This module holds what each role decides: whether the audit log agrees with an approval, whether a fault harmed other
// targets, and whether to propose a quarantine.

import type { AuditLine } from '../evidence/audit-lines.js';
import type { BaseRecord, RunRecord, Verdict } from '../evidence/record.js';
import { CLOCK_SKEW_MS, type ProbeStatus } from '../shared/readings.js';
import { plural } from '../shared/text.js';
import type { Anomaly, CloneReport } from './roles.js';

const linesOf = (lines: AuditLine[], runId: string | null, event: string): AuditLine[] =>
  lines.filter((line) => line.event === event && line.run_id === runId);

/** One sentence for each way in which the audit log does not bear out that this run was allowed to inject. */
export function approvalProblems(record: RunRecord, lines: AuditLine[]): string[] {
  const { run_id, blast_radius, approved_by, timeline } = record;
  const [inject, ...repeats] = linesOf(lines, run_id, 'inject');
  const problems = repeats.length > 0 ? ['The audit log shows more than one inject for this run.'] : [];
  if (timeline.inject_at === null || blast_radius === 'trivial') return problems;

  const [approval] = linesOf(lines, run_id, 'approval');
  if (!approval) return [...problems, `Its blast radius is ${blast_radius}, and the audit log holds no approval.`];
  if (inject && lines.indexOf(inject) < lines.indexOf(approval)) problems.push('It injected before it was approved.');
  if (approved_by !== null && approval.by !== approved_by) {
    problems.push('The record and the audit log name different approvers.');
  }
  return problems;
}

/** A refused run leaves an audit line, and nothing else. */
export function refusalProblems(target: string, runId: string | null, lines: AuditLine[]): string[] {
  const refusals = [...linesOf(lines, runId, 'refusal'), ...linesOf(lines, null, 'refusal')];
  return [
    ...(refusals.some((line) => line.target === target) ? [] : ['The audit log holds no line for this refusal.']),
    ...(linesOf(lines, runId, 'inject').length > 0 ? ['The run was refused, and yet it injected.'] : []),
  ];
}

export interface NeighbourSample {
  target: string;
  probe: 'probe' | 'service_probe';
  status: ProbeStatus;
  sampledAt: number | null;
}

/** One probe of one neighbour, through a run. */
interface Track extends Pick<NeighbourSample, 'target' | 'probe'> {
  /** Its status before the fault; `unknown` if it was not seen then. */
  before: ProbeStatus;
  /** Its worst status during the fault; `unknown` if it was never read. */
  worst: ProbeStatus;
}

/** What an observer knows of one run. Plain JSON. */
export interface Watch {
  run_id: string;
  target: string;
  faultAt: number | null;
  tracks: Track[];
  /** Neighbours beyond the number that one round samples. */
  leftOut: number;
}

const SEVERITY: Record<ProbeStatus, number> = { unknown: -1, up: 0, degraded: 1, down: 2 };

const isHarmed = ({ before, worst }: Track): boolean => SEVERITY[worst] > Math.max(SEVERITY[before], SEVERITY.up);
const targetsOf = (tracks: Track[]): string[] => [...new Set(tracks.map((track) => track.target))];

function trackOf(watch: Watch, { target, probe }: NeighbourSample): Track {
  const known = watch.tracks.find((track) => track.target === target && track.probe === probe);
  const track = known ?? { target, probe, before: 'unknown', worst: 'unknown' };
  if (!known) watch.tracks.push(track);
  return track;
}

function describe({ target, probe, before, worst }: Track): string {
  const earlier = before === 'unknown' ? 'it was not seen before the fault' : `it was ${before} before the fault`;
  return `The ${probe} of ${target} read ${worst}; ${earlier}.`;
}

export function noteBaseline(watch: Watch, samples: NeighbourSample[]): void {
  for (const sample of samples) trackOf(watch, sample).before = sample.status;
}

/** Takes in a round made during the fault, and gives a report if it shows harm that is new. */
export function noteRound(watch: Watch, samples: NeighbourSample[]): CloneReport | undefined {
  const harmed = samples.flatMap((sample) => {
    const track = trackOf(watch, sample);
    // With no baseline to compare, a sample from before the fault cannot be blamed on it.
    const isOld = track.before === 'unknown' && (sample.sampledAt ?? 0) < (watch.faultAt ?? 0) - CLOCK_SKEW_MS;
    if (isOld || SEVERITY[sample.status] <= SEVERITY[track.worst]) return [];
    track.worst = sample.status;
    return isHarmed(track) ? [track] : [];
  });
  if (harmed.length === 0) return undefined;
  return {
    result: 'collateral_damage',
    target: watch.target,
    run_id: watch.run_id,
    summary: `Collateral damage: ${targetsOf(harmed).join(', ')} degraded during the fault on ${watch.target}.`,
    details: harmed.map(describe),
  };
}

export function closingReport({ target, run_id, tracks, leftOut }: Watch): CloneReport {
  const read = targetsOf(tracks.filter((track) => track.worst !== 'unknown'));
  const harmed = targetsOf(tracks.filter(isHarmed));
  const outcome = `${plural(read.length, 'neighbour')} sampled, ${harmed.join(', ') || 'none'} degraded`;
  const details = tracks.flatMap((track) => {
    if (track.worst === 'unknown') return [`The ${track.probe} of ${track.target} gave no usable sample.`];
    return track.worst === 'up' ? [] : [describe(track)];
  });
  if (leftOut > 0) details.push(`The scope is too large: ${plural(leftOut, 'more target')} went unsampled.`);
  const summary = `Followed the fault on ${target}: ${tracks.length > 0 ? outcome : 'the scope has no other target'}.`;
  return { result: 'observed', target, run_id, summary, details };
}

export const RECENT_RUNS = 5;
const TROUBLED_STREAK = 3;

export interface PastRun {
  run_id: string | null;
  timestamp: string;
  verdict: Verdict;
  anomalies: Anomaly[];
}

/** What an investigator gathers on a target. */
export interface Dossier {
  /** Newest first. */
  runs: PastRun[];
  /** Null when the registry no longer allows the target to be read. */
  health: { probe: ProbeStatus; service: ProbeStatus } | null;
  /** Whether a person rejected or released a quarantine after the newest run. */
  decided: boolean;
}

export function anomaliesOf({ restore_confirmed, abort_reason }: BaseRecord): Anomaly[] {
  return [
    ...(restore_confirmed === false ? (['restore-unconfirmed'] as const) : []),
    ...(abort_reason === 'failed_open' ? (['failed-open'] as const) : []),
    ...(abort_reason === 'blast_radius_exceeded' ? (['blast-radius-exceeded'] as const) : []),
  ];
}

/**
 * Why the target should be left alone, if it should. `reported` are the anomalies that the investigator was called for.
 * One breach of the blast radius is a finding to fix and test again, and so is no ground by itself.
 */
export function quarantineReason({ runs, decided }: Dossier, reported: Anomaly[]): string | undefined {
  const latest = [...reported, ...(decided ? [] : (runs[0]?.anomalies ?? []))];
  if (latest.includes('restore-unconfirmed')) return 'Its recovery was not confirmed after a run.';
  if (latest.includes('failed-open')) return 'It failed open during a run, and would again.';
  const troubled = runs.slice(0, TROUBLED_STREAK).filter((run) => run.anomalies.length > 0);
  if (decided || troubled.length < TROUBLED_STREAK) return undefined;
  return `Each of its last ${TROUBLED_STREAK} runs raised an anomaly.`;
}

export function evidenceIn({ runs, health }: Dossier): string[] {
  return [
    health ? `Now: the probe is ${health.probe} and the service is ${health.service}.` : 'Its health was not read.',
    ...runs.map(({ timestamp, verdict, anomalies }) => `${timestamp}: ${[verdict, ...anomalies].join(', ')}.`),
  ];
}
