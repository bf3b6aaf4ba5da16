// This module lists what a run's journal can hold. A journal outlives an upgrade, so these shapes may only grow.

import type { Signatures } from '../approvals/statements.js';
import type { DrillTrace, Restoration, Restorer, Stop, Timeline } from '../claims/timeline.js';
import type { DrillPlan } from '../drills/drill-kind.js';
import type { AlertPath, Checkpoint } from '../evidence/alert-path-schema.js';
import type { ZoneEvidence } from '../evidence/record-schema.js';
import type { RunRecord } from '../evidence/record.js';
import type { Settings } from '../registry/settings.js';
import type { Phase, Recorded, TurnedAway } from '../run/run-request.js';
import type { AlertReading, Denial, Reference, Sample } from '../shared/readings.js';
import type { Target } from '../shared/target.js';
import type { EarlierFault } from '../sources/quiet.js';

/** Names one process for good: a process id alone is reused, and means nothing in another container or boot. */
export interface ProcessId {
  pid: number;
  started: string;
  /** Processes of one space can see and signal each other. */
  space: string;
}

/** One answer from a source, and when it was asked for and given. */
export interface Read<T> {
  value: T;
  startedAt: number;
  endedAt: number;
}

export interface AlertSourceFacts {
  name: string;
  showsDelivery: boolean;
  shows: 'states' | 'notices';
}

/** What a run injects and restores, fixed when it passes its gates. */
export interface Pinned {
  target: Target;
  definition_hash: string;
  /** The digests of its scripts when it was announced, if it needs an approval or is part of a game day. */
  shown_files?: string[];
  /** Of a drill: what its code is derived from. */
  code_seed?: string;
  slack: Settings['slack'];
  requested_by: string;
  /** Those that there were when the run began. */
  signatures?: Signatures;
  game_day?: string;
  /** Only in a zone's own journal. `offsetMs` is its clock less control's, and control has the records. */
  grant?: { offsetMs: number; earlier_faults: EarlierFault[] };
  started_at: number;
  /** Temporal's id for this execution of the workflow. A reset makes a new one. */
  execution: string;
  /** The root's path when the run began, which tells one checkout's runs from another's. */
  checkout: string;
  alert_sources: AlertSourceFacts[];
  /** Of the probes: why they may be slow to show a change. */
  caveats: string[];
}

/** One moment on both clocks. Every process of that boot counts the run's time from it, on the monotonic one. */
export interface ClockAnchor {
  wallMs: number;
  monotonicMs: number;
  boot: string;
}

export interface RunningAction {
  process: ProcessId;
  /** When the action's time is up. */
  deadline: number;
}

/** The copy of the actions' scripts. Only its adapter knows the other keys. */
export interface ScriptsCopy {
  hash: string | null;
}

export type FaultState = 'present' | 'absent' | 'unknown';

/** How far a run has come in its zone. Times are on the zone's clock. */
export interface ZoneProgress {
  phase: Phase;
  fault_at: number | null;
  detected_at: number | null;
  alerted_at: (number | null)[];
  stop: Stop | null;
}

/** In the order in which they first appear. Where two processes write the same kind of claim, the first line wins. */
export type Entry =
  | { type: 'admitted'; pinned: Pinned }
  /** A worker is driving the run. While a fault may be live, it says so each second. */
  | { type: 'lease'; process: ProcessId }
  | { type: 'phase'; phase: Phase }
  /** `sample` counts from 0 within a baseline, and is null for the last look before the inject. */
  | { type: 'baseline'; sample: number | null; probe?: Read<Sample>; service?: Read<Sample>; denials: Reference[] }
  | { type: 'glance'; glance: Checkpoint }
  | { type: 'announced'; how: 'slack' | 'printed_only' }
  | { type: 'approved'; by: string; signatures?: Signatures }
  /** From here on a fault may be live, and no other run may be armed. `host` is a hash, and a null `folder` is the root's. */
  | { type: 'armed'; host: string; folder: string | null; scripts: ScriptsCopy | null }
  /** These five are control's, of a run in a zone. What the zone said is written only once its signature is checked. */
  | { type: 'zone_granted'; offsetMs: number }
  | { type: 'zone_news'; progress: ZoneProgress }
  /** From here on the zone may inject. */
  | { type: 'zone_go' }
  | { type: 'zone_silence_posted' }
  | { type: 'zone_evidence'; evidence: ZoneEvidence }
  /** This process is the breaker now, in place of any before it. */
  | { type: 'failsafe'; process: ProcessId }
  /** The writer is not frozen. */
  | { type: 'alive' }
  | { type: 'drill_plan'; plan: DrillPlan }
  | { type: 'inject'; action: RunningAction; clock: ClockAnchor | null }
  /** It has taken its process group with it unless it succeeded. `changed` are the pinned files that it wrote. */
  | { type: 'inject_ended'; succeeded: boolean; changed: string[] }
  | { type: 'fault_check'; read: Read<FaultState> }
  | { type: 'probe' | 'service'; read: Read<Sample> }
  | { type: 'alerts'; source: number; read: Read<AlertReading> }
  | { type: 'acknowledged'; by: string }
  | { type: 'wrong_code' }
  | { type: 'denial_sent'; check: number; sentAt: number }
  | { type: 'denial'; check: number; read: Read<Denial> }
  /** The wall clock is now this far from the run's time. */
  | { type: 'clock_step'; offsetMs: number }
  /** From here on no inject can start. */
  | { type: 'stop'; stop: Stop; by: Restorer; willRestore?: boolean }
  /** The first to claim a turn may restore, until somebody claims a later one. */
  | { type: 'restorer'; turn: number; process: ProcessId }
  | { type: 'restore'; action: RunningAction }
  /** The failsafe has had the answer to its last request. */
  | { type: 'sampling_ended' }
  | { type: 'restored'; restoration: Restoration }
  | { type: 'alerts_after'; source: number; read: Read<AlertReading> }
  | { type: 'alert_path'; path: AlertPath; others?: AlertPath[] }
  | { type: 'alert_path_unknown'; why: string }
  | { type: 'drill_causes'; causes: DrillTrace['causes'] }
  | { type: 'ending'; ending: RunRecord | TurnedAway }
  | { type: 'closing_posted' }
  /** `stored` is null for a run that was turned away. */
  | { type: 'closed'; stored: Omit<Recorded, 'outcome' | 'record'> | null }
  /** A later attempt at a recovery that was not confirmed, or a person's word that it is mended. */
  | { type: 'recovery'; confirmed: boolean }
  /** What a release without a journal had seen of the fault. */
  | {
      type: 'imported';
      evidence: Pick<Timeline, 'fault_at' | 'probe' | 'service'> | null;
      baseline: RunRecord['baseline'];
    };

/** `n` counts a writer's lines from 1, so that a line which is in two copies is folded once. */
export type Line = Entry & { writer: string; n: number; at: number };
