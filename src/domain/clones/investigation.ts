// This module decides whether what an investigator gathered is reason to propose a quarantine.
import type { ProbeStatus } from '../readings.js';
import type { BaseRecord, Verdict } from '../record.js';
import type { Anomaly } from './clone.js';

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
export function groundsForQuarantine({ runs, decided }: Dossier, reported: Anomaly[]): string | undefined {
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
