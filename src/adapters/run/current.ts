import { join } from 'node:path';
import type { Outcome, Phase } from '../../domain/run.js';
import { iso } from '../../domain/text.js';
import { readOwnJson, replaceFile } from '../files/files.js';
import type { Root } from '../root/root.js';
import { stateOf } from '../system/processes.js';
import { RunFolder } from './folder.js';
import { readInflight } from './inflight.js';

export interface CurrentRun {
  run_id: string;
  target: string;
  phase: Phase;
  since: string;
  /** Its fault may be live, and neither a worker nor a failsafe is looking after it. */
  stranded: boolean;
}

const DEFAULT_LEASE_SECONDS = 10;

/** The failsafe signs in every second. */
const SILENT_MS = 4000;

export function isFailsafeArmed(folder: RunFolder): boolean {
  const failsafe = folder.read('failsafe');
  return failsafe !== undefined && stateOf(failsafe.process) !== 'ended' && Date.now() - failsafe.at < SILENT_MS;
}

const pointer = (root: Root): string => join(root.local, 'latest-run.json');

export function noteLatestRun(root: Root, runId: string): void {
  replaceFile(pointer(root), JSON.stringify(runId), { durable: false });
}

const latestRunId = (root: Root): string | undefined => readOwnJson<string>(pointer(root));

/** The run in flight, from files alone. One that lost its worker before it injected is no longer in flight. */
export function currentRun(root: Root): CurrentRun | null {
  const inflight = readInflight(root);
  const runId = inflight?.run_id ?? latestRunId(root);
  if (runId === undefined) return null;
  const run = new RunFolder(root, runId);
  const progress = run.read('progress');
  const abandoned = run.leaseAgeMs() > (run.read('pinned')?.target.failsafe_seconds ?? DEFAULT_LEASE_SECONDS) * 1000;
  if (progress && (inflight || !(abandoned || run.has('outcome')))) {
    return {
      run_id: runId,
      target: progress.target,
      phase: progress.phase,
      since: iso(progress.since),
      stranded: abandoned && !isFailsafeArmed(run),
    };
  }
  return inflight
    ? { run_id: runId, target: inflight.target, phase: 'observing', since: inflight.started_at, stranded: true }
    : null;
}

export interface Whereabouts {
  current: CurrentRun | null;
  /** Of the run that was asked for, or else of the latest. */
  run_id: string | null;
  outcome: Outcome | null;
}

export function whereabouts(root: Root, runId: string | null): Whereabouts {
  const current = currentRun(root);
  const id = runId ?? current?.run_id ?? latestRunId(root) ?? null;
  return { current, run_id: id, outcome: id === null ? null : (new RunFolder(root, id).read('outcome') ?? null) };
}
