// This module folds a journal's lines into the state of its run. It is pure, so every process that has read the same
// lines agrees on who stopped the run, who may restore it and what was seen.

import type { DrillTrace, Restoration } from '../claims/timeline.js';
import type { DrillPlan } from '../drills/drill-kind.js';
import type { Checkpoint } from '../evidence/alert-path-schema.js';
import type { ZoneEvidence } from '../evidence/record-schema.js';
import type { BaselineSample, RunRecord } from '../evidence/record.js';
import type { Outcome, Phase, TurnedAway } from '../run/run-request.js';
import type { Reference } from '../shared/readings.js';
import { iso } from '../shared/text.js';
import type { Line, Pinned, ProcessId, RunningAction, ZoneProgress } from './entries.js';
import { Evidence } from './observations.js';
import { LoadLog, SkewLog } from './probe-log.js';

type LineOf<Type extends Line['type']> = Extract<Line, { type: Type }>;

/** What control knows of a run that a zone has taken. */
interface InZone {
  /** The zone's clock less control's. */
  offsetMs: number;
  heardAt: number;
  progress?: ZoneProgress;
  goAt?: number;
  /** The writer that tells Slack of its silence. */
  silencePosted?: string;
  evidence?: ZoneEvidence;
}

export interface JournalState {
  pinned: Pinned;
  /** Before the inject, as the workflow last said. `phaseOf` gives the phase at any time. */
  progress: { phase: Phase; since: number };
  lease?: LineOf<'lease'>;
  /** When each writer was last heard of. */
  heardAt: Map<string, number>;
  baseline: BaselineSample[];
  baselineLoad: LoadLog;
  references: { probe?: Reference; service?: Reference; denials: Reference[] };
  skews: SkewLog;
  announced?: 'slack' | 'printed_only';
  approved?: LineOf<'approved'>;
  armed?: LineOf<'armed'>;
  zone?: InZone;
  failsafe?: LineOf<'failsafe'>;
  drillPlan?: DrillPlan;
  drillCauses?: DrillTrace['causes'];
  acknowledged?: { by: string; at: number };
  wrongCodes: number;
  inject?: LineOf<'inject'>;
  injectEnded?: LineOf<'inject_ended'>;
  /** There from the inject on. */
  evidence?: Evidence;
  imported?: LineOf<'imported'>;
  stop?: LineOf<'stop'>;
  /** The last turn that was claimed, and its holder unless that has finished. */
  turn: number;
  restorer?: LineOf<'restorer'>;
  restores: RunningAction[];
  restoreAt?: number;
  isSamplingEnded: boolean;
  restoration?: Restoration;
  isRecovered: boolean;
  /** The last from before the inject, and the last since. */
  checkpoints: { before?: Checkpoint; last?: Checkpoint };
  paths?: Pick<RunRecord, 'alert_path' | 'other_alert_paths' | 'alert_path_unknown'>;
  ending?: RunRecord | TurnedAway;
  endingAt?: number;
  /** The writer that posts the closing announcement. */
  closingPosted?: string;
  closed?: LineOf<'closed'>;
}

const stateAfter = ({ pinned, at }: LineOf<'admitted'>): JournalState => ({
  pinned,
  progress: { phase: 'preflight', since: at },
  heardAt: new Map(),
  baseline: [],
  baselineLoad: new LoadLog(),
  references: { denials: [] },
  skews: new SkewLog(),
  wrongCodes: 0,
  turn: 0,
  restores: [],
  isSamplingEnded: false,
  isRecovered: false,
  checkpoints: {},
});

function addBaseline(state: JournalState, { sample, probe, service, denials }: LineOf<'baseline'>): void {
  const [known, knownService] = [probe?.value, service?.value].map((value) =>
    value?.status === 'unknown' ? undefined : value,
  );
  if (sample === 0) state.baseline = [];
  if (probe && (sample !== null || probe.value.status !== 'up')) {
    const checked_at = iso(known?.sampledAt ?? probe.startedAt);
    state.baseline.push({ status: probe.value.status, latency_ms: known?.latencyMs ?? null, checked_at });
  }
  if (probe) state.skews.add('the probe', probe);
  if (service) {
    state.baselineLoad.add(service.value);
    state.skews.add('the service probe', service);
  }
  state.references = { probe: known?.reference, service: knownService?.reference, denials };
}

export const MAX_WRONG_CODES = 10;

/** Its code was guessed at too often for an answer to mean anything. */
export const isLocked = ({ acknowledged, wrongCodes }: JournalState): boolean =>
  !acknowledged && wrongCodes >= MAX_WRONG_CODES;

function addFromZone(state: JournalState, zone: InZone, line: Line): void {
  if (line.type === 'zone_news') Object.assign(zone, { progress: line.progress, heardAt: line.at });
  if (line.type === 'zone_go' && !state.stop) zone.goAt ??= line.at;
  if (line.type === 'zone_silence_posted') zone.silencePosted ??= line.writer;
  if (line.type !== 'zone_evidence' || isUndone(state)) return;
  const { stop, restore } = line.evidence.timeline;
  const { writer, n, at } = line;
  zone.evidence = line.evidence;
  state.stop ??= { type: 'stop', stop, by: 'workflow', writer, n, at };
  state.restoration = restore ?? undefined;
}

function addClaim(state: JournalState, line: Line): unknown {
  switch (line.type) {
    case 'lease':
      return (state.lease = line);
    case 'phase':
      return (state.progress = { phase: line.phase, since: line.at });
    case 'baseline':
      return state.inject ?? addBaseline(state, line);
    case 'announced':
      return (state.announced ??= line.how);
    case 'approved':
      return (state.approved ??= line);
    case 'armed':
      return (state.armed ??= line);
    case 'zone_granted':
      return (state.zone ??= { offsetMs: line.offsetMs, heardAt: line.at });
    case 'failsafe':
      return (state.failsafe = line);
    case 'inject':
      if (state.inject || state.stop) return;
      // A wall clock that was set back since must not lengthen the lease.
      if (state.lease && state.lease.at > line.at) state.lease = { ...state.lease, at: line.at };
      state.evidence = new Evidence(state.pinned, line.at, state.skews);
      return (state.inject = line);
    case 'drill_plan':
      return (state.drillPlan ??= line.plan);
    case 'drill_causes':
      return (state.drillCauses ??= line.causes);
    case 'acknowledged':
      return isLocked(state) || (state.acknowledged ??= { by: line.by, at: line.at });
    case 'wrong_code':
      return state.wrongCodes++;
    case 'inject_ended':
      return (state.injectEnded ??= line);
    case 'imported':
      state.baseline = line.baseline;
      return (state.imported = line);
    case 'stop':
      return (state.stop ??= line);
    case 'restorer':
      return line.turn > state.turn && Object.assign(state, { turn: line.turn, restorer: line });
    case 'restore':
      state.restoreAt ??= line.at;
      return state.restores.push(line.action);
    case 'sampling_ended':
      return (state.isSamplingEnded = true);
    case 'restored':
      if (state.restorer?.writer === line.writer) state.restorer = undefined;
      state.restoreAt ??= line.restoration.started_at;
      return (state.restoration ??= line.restoration);
    case 'recovery':
      if (state.restorer?.writer === line.writer) state.restorer = undefined;
      return (state.isRecovered ||= line.confirmed);
    case 'glance':
      return (state.checkpoints[state.inject ? 'last' : 'before'] = line.glance);
    case 'alert_path':
      return (state.paths ??= {
        alert_path: line.path,
        ...(line.others?.length && { other_alert_paths: line.others }),
      });
    case 'alert_path_unknown':
      return (state.paths ??= { alert_path_unknown: line.why });
    case 'ending':
      state.endingAt ??= line.at;
      return (state.ending ??= line.ending);
    case 'closing_posted':
      return (state.closingPosted ??= line.writer);
    case 'closed':
      return (state.closed ??= line);
    default:
      return undefined;
  }
}

/** The state after one more line. It is changed in place, since a journal is followed as it grows. */
export function foldLine(state: JournalState | undefined, line: Line): JournalState | undefined {
  if (!state) return line.type === 'admitted' ? stateAfter(line) : undefined;
  state.heardAt.set(line.writer, line.at);
  if (state.restoreAt === undefined) state.evidence?.add(line);
  else state.evidence?.addLate(line, state.restoreAt);
  if (state.zone) addFromZone(state, state.zone, line);
  addClaim(state, line);
  return state;
}

/** A failsafe or restorer writes a line each second, so after this long it is frozen or on a lost host. */
export const SILENT_MS = 4000;

/** A failsafe that has not stored a record after this long cannot, as when its root is gone. */
const STORING_MS = 30_000;

/** What the asker can see besides the journal. */
export interface Viewpoint {
  /** In the run's time. */
  now: number;
  stateOf(this: void, process: ProcessId): 'running' | 'ended' | 'out_of_sight';
}

/** After a reboot the wall clock is all there is, and it may have gone either way. */
const ageOf = (at: number, now: number): number => Math.abs(now - at);

/** Whether the holder of a role is neither dead nor frozen. */
export function isPresent(
  state: JournalState,
  holder: { writer: string; process: ProcessId } | undefined,
  view: Viewpoint,
): boolean {
  if (!holder || ageOf(state.heardAt.get(holder.writer) ?? 0, view.now) >= SILENT_MS) return false;
  return view.stateOf(holder.process) !== 'ended';
}

export const leaseAgeMs = ({ lease }: JournalState, now: number): number => ageOf(lease?.at ?? 0, now);

export const isLeaseExpired = (state: JournalState, now: number): boolean =>
  leaseAgeMs(state, now) >= state.pinned.target.failsafe_seconds * 1000;

export const isDriverDead = ({ lease }: JournalState, view: Viewpoint): boolean =>
  !lease || view.stateOf(lease.process) === 'ended';

/** This is control's journal of a run whose steps are taken in a zone. */
export const isElsewhere = ({ pinned }: JournalState): boolean => pinned.target.zone !== undefined && !pinned.grant;

export const mayHaveInjected = ({ inject, zone }: JournalState): boolean => (inject ?? zone?.goAt) !== undefined;

/** The restore has been done, well or badly, or there will never be anything to restore. */
export const isUndone = (state: JournalState): boolean =>
  Boolean(mayHaveInjected(state) ? (state.restoration ?? state.zone?.evidence) : state.stop);

export const isUnrecovered = ({ restoration, isRecovered }: JournalState): boolean =>
  restoration?.confirmed === false && !isRecovered;

/** Its fault may be live, and no worker, failsafe or restorer is looking after it. */
export function isStranded(state: JournalState, view: Viewpoint): boolean {
  if (!state.armed || state.closed) return false;
  const isStuck = ageOf(state.endingAt ?? view.now, view.now) >= STORING_MS;
  if ((isPresent(state, state.failsafe, view) && !isStuck) || isPresent(state, state.restorer, view)) return false;
  return isLeaseExpired(state, view.now) || isDriverDead(state, view);
}

/** A run that lost its worker before it was armed is not: it can do nothing unless a worker takes it up again. */
export function isInFlight(state: JournalState, view: Viewpoint): boolean {
  if (state.closed || state.armed) return !state.closed;
  const { lease, pinned } = state;
  if (!lease || isDriverDead(state, view)) return false;
  // One that was stopped is recorded within moments, unless its workflow is lost.
  if (state.stop) return ageOf(state.stop.at, view.now) < pinned.target.failsafe_seconds * 1000;
  // A worker that cannot be seen from here gets the longest wait that the run can have.
  const longestWaitMs = (pinned.target.approval_timeout_seconds + 60) * 1000;
  return view.stateOf(lease.process) === 'running' || ageOf(state.progress.since, view.now) < longestWaitMs;
}

export function phaseOf(state: JournalState): { phase: Phase; since: number } {
  const { closed, restoration, stop, inject, evidence, armed, zone } = state;
  if (closed) return { phase: 'done', since: closed.at };
  if (stop && isUndone(state)) return { phase: 'recording', since: (!zone && restoration?.finished_at) || stop.at };
  if (stop) return { phase: 'restoring', since: stop.at };
  if (zone?.progress?.fault_at) return { phase: 'observing', since: zone.progress.fault_at - zone.offsetMs };
  if (inject && evidence?.sureAt) return { phase: 'observing', since: evidence.sureAt };
  return armed ? { phase: 'injecting', since: armed.at } : state.progress;
}

export function outcomeOf({
  ending,
  closed,
}: {
  ending?: JournalState['ending'];
  closed?: Pick<LineOf<'closed'>, 'stored'>;
}): Outcome | undefined {
  if (!ending || !closed) return undefined;
  if ('outcome' in ending) return ending;
  return closed.stored ? { ...closed.stored, outcome: 'recorded', record: ending } : undefined;
}

// A run's time is the wall clock up to the inject, and the monotonic clock from there on. So setting the wall clock
// under a fault moves no SLA and no deadline.
export interface Clock {
  /** Monotonic times of one boot can be compared, whichever process took them. */
  boot: string;
  wallMs(): number;
  monotonicMs(): number;
  sleep(ms: number): Promise<void>;
}

/** In epoch milliseconds. On another host, or after a restart, only the wall clock is left. */
export function runTime({ inject }: JournalState, clock: Clock): number {
  const anchor = inject?.clock;
  if (anchor?.boot !== clock.boot) return clock.wallMs();
  return anchor.wallMs + Math.floor(clock.monotonicMs() - anchor.monotonicMs);
}
