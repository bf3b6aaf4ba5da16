// This module says what a claim is: one thing that a run sets out to prove, from its keys in the registry to its words.
// Workflows load claims, so a claim is pure. It reaches the world only through the run that it is handed.

import type * as z from 'zod';
import type { RunRecord, StoredRecord } from '../evidence/record.js';
import type { Evidence } from '../journal/observations.js';
import type { ClaimFields } from '../registry/target-schema.js';
import type { Run } from '../run/open-run.js';
import type { Target, TargetCard } from '../shared/target.js';
import type { Pace } from './polling.js';
import type { AbortReason, Rules, Timeline } from './timeline.js';

export const SEVERITIES = ['medium', 'high', 'critical'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** Who should take a finding next. Never Smith itself. */
export type RoutingSlug = 'niobe' | 'switch' | 'neo' | 'john-wick' | 'keymaker';

/** A row of the verdict table. One that aborts has the `abort_reason` as its kind. */
export interface Row {
  kind: string;
  /** What the row does to the verdict. */
  effect: 'none' | 'fail' | 'abort';
  /** Null where the row raises no finding. */
  severity: Severity | null;
  route: RoutingSlug[];
  /** For the finding: why it matters, and what to do. */
  advice?(this: void, record: RunRecord): { why: string; actions: string[] };
}

/** A row that a run matched. */
export interface Issue extends Row {
  sentence: string;
}

/** `severity` raises a row's own, where the evidence calls for it. */
export const issue = (row: Row, sentence: string, severity = row.severity): Issue => ({ ...row, severity, sentence });

/** It ends a run, and blames nobody. */
export const abort = (kind: AbortReason, sentence: string): Issue =>
  issue({ kind, effect: 'abort', severity: null, route: [] }, sentence);

/** The fault took effect between `faultAt`, where the SLA clocks start, and `sureAt`. Its restore began at `endAt`. */
export interface FaultWindow {
  injectAt: number;
  faultAt: number;
  sureAt: number;
  endAt: number;
}

/** The part of a timeline that grows while the fault is live. */
export type Signals = Pick<
  Timeline,
  'probe' | 'service' | 'must_deny' | 'denials' | 'alerts' | 'clock_steps' | 'fault_check'
>;

/** A run whose fault is live. */
export interface Live {
  target: Target;
  rules: Rules;
  evidence: Evidence;
  sureAt: number;
}

/** A run whose fault was in effect, and has been restored. */
export interface Ended {
  timeline: Timeline;
  rules: Rules;
  window: FaultWindow;
  /** It watched to the end, so a question that is still open is itself a reason to abort. */
  isFinished: boolean;
  /** The fault lasted and the clocks were sound, so what the monitoring did can be held against it. */
  isTimed: boolean;
}

/** Any run, once its verdict is known. */
export interface Judged extends Pick<Ended, 'timeline' | 'rules' | 'isFinished' | 'isTimed'> {
  window: FaultWindow | undefined;
  /** It watched to the end, and no claim's samples have a gap. */
  isCovered: boolean;
  hasPassed: boolean;
}

/** What a record shows beside its verdict. */
export type Results = Pick<RunRecord, 'detection' | 'alert' | 'failover' | 'must_deny' | 'resolve' | 'service'>;

/** A label and its value: what the terminal, Slack, Linear and Temporal's UI all lay out in their own way. */
export type Fact = [label: string, value: string];

/** Of JUnit. */
export interface TestCase {
  name: string;
  seconds?: number | null;
  /** Absent when the case passed. An `error` is a question that the run left open. */
  result?: { tag: 'failure' | 'error' | 'skipped'; type: string; message: string };
  output?: string;
}

export const skipped = (message: string): TestCase['result'] => ({ tag: 'skipped', type: 'skipped', message });
export const failed = (message: string, type = 'failed'): TestCase['result'] => ({ tag: 'failure', type, message });

export interface Claim {
  // What a target says.
  /** Each has a description, which editors show. */
  keys(field: ClaimFields): Record<string, z.ZodType>;
  /** What a record keeps of those keys, to be judged by. */
  rules(card: TargetCard): Partial<Rules>;
  /** Without this, every target makes the claim. */
  isMade?(rules: Rules): boolean;

  // What a run observes.
  /** Runs in the failsafe from the inject to the restore, and calls `onNews` after each answer. */
  sample?(run: Run, pace: Pace, onNews: () => void): Promise<unknown>;
  /** What the failsafe ends the fault for. It needs no window, so it also holds while the inject is still running. */
  trips?(signals: Signals, injectAt: number, rules: Rules): Issue[];
  /** Whether a source that the worker reads is lost. */
  isLost?(signals: Signals): boolean;
  /** The fault is held until then. Infinity while that is not known. */
  answeredAt?(run: Live): number;
  /** Once every claim is answered, the fault stays until each has a sample from `since` on. */
  hasSampleSince?(run: Live, since: number, now: number): boolean;

  // How it is judged.
  rows: Row[];
  /** Until when the fault must have lasted, for this claim's result to stand. */
  needsFaultUntil?(run: Ended): number;
  /** Why nothing can be held against the monitoring. `neededUntil` is the latest of all the claims' needs. */
  voids?(run: Ended, neededUntil: number): Issue[];
  issues?(run: Ended): Issue[];
  /** Where the samples of a run that watched to the end are too few to vouch for the whole window. */
  gaps?(run: Ended): Issue[];
  results?(run: Judged): Partial<Results>;

  // How it is worded.
  /** What the evidence does not show, one sentence each. */
  notes?(run: Judged): (string | false)[];
  /** For the card that is shown before a run. */
  terms?(card: TargetCard): Fact[];
  /** For the screen, Slack and the report. */
  facts?(record: RunRecord): Fact[];
  /** `failure` is there if one of the claim's rows decided the run, and `aborted` if the run was. */
  testCases?(record: StoredRecord, run: Record<'failure' | 'aborted', TestCase['result']>): TestCase[];
}
