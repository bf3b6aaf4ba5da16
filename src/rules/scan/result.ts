// This module defines what a scan finds. `ScannedRule` is safe to show and is the JSON of `smith scan`; `Basis` is not.

import type { Labels, Rule } from '../engines/engine.js';

/** Worst first. */
export const FIRINGS = ['impossible', 'doubtful', 'unknown', 'possible'] as const;
export const DELIVERIES = ['blocked', 'doubtful', 'unknown', 'routed'] as const;
export type Firing = (typeof FIRINGS)[number];
export type Delivery = (typeof DELIVERIES)[number];

export interface Problem {
  /** Stable, in snake case, with an entry in the manual. */
  code: string;
  /** The cause and then the fix, in whole sentences, with no address or secret. */
  message: string;
  stage: 'firing' | 'delivery';
  /** `broken` makes its stage `impossible` or `blocked`, and is said only when sure. A `note` changes nothing. */
  weight: 'broken' | 'doubtful' | 'unknown' | 'note';
  /** Where to mend it, if the rules or routes came from a file. */
  file?: string;
  line?: number;
}

/** The labels of one alert that a rule could raise, with the rule's own applied, before external labels. */
export interface LabelSet {
  labels: Labels;
  /** Labels that it may carry with a value that cannot be told, such as one from `{{ $value }}`. */
  unknown: string[];
  /** No real series stands behind it, so any label that is not in `labels` is unknown too. */
  isOpen: boolean;
}

/** The alerts that a rule could raise. There is always at least one set. */
export interface Alerts {
  sets: LabelSet[];
  /** False if some cannot be seen now, or there are too many, so that what holds for all of `sets` may not hold for the rule. */
  isComplete: boolean;
}

export interface ScannedRule {
  name: string;
  group: string;
  server: string;
  severity: string | null;
  firing: Firing;
  delivery: Delivery;
  receivers: string[];
  problems: Problem[];
}

/** What a rule's result rests on. It can hold addresses, so only a hash of it may be kept. */
export interface Basis {
  rule: Rule;
  /** Those that it reads, directly or through others. */
  recordingRules: Rule[];
  /** Of the slowest job whose series it reads. */
  scrapeSeconds: number | null;
  scrapeTimeoutSeconds: number | null;
  alerts: Alerts;
}

export interface IgnoredEntry {
  name: string;
  group: string;
  /** Absent if the whole rule is ignored. */
  code?: string;
  reason: string;
}

export interface ScanResult {
  rules: ScannedRule[];
  ignored: IgnoredEntry[];
  unreadable: { server: string; reason: string }[];
}

function worstOf(problems: Problem[], stage: Problem['stage']): 'broken' | 'doubtful' | 'unknown' | undefined {
  return (['broken', 'doubtful', 'unknown'] as const).find((weight) =>
    problems.some((problem) => problem.stage === stage && problem.weight === weight),
  );
}

/** Both stages follow from the problems alone, so that ignoring a code lifts just what that code said. */
export function stagesOf(problems: Problem[]): Pick<ScannedRule, 'firing' | 'delivery'> {
  const [firing, delivery] = [worstOf(problems, 'firing'), worstOf(problems, 'delivery')];
  return {
    firing: firing === 'broken' ? 'impossible' : (firing ?? 'possible'),
    delivery: delivery === 'broken' ? 'blocked' : (delivery ?? 'routed'),
  };
}

/** It cannot fire, or would reach nobody. */
export const isBroken = ({ firing, delivery }: Record<'firing' | 'delivery', string>): boolean =>
  firing === 'impossible' || delivery === 'blocked';
