// This module says what Smith asks of a server that evaluates rules. An answer of `undefined` means that the engine
// does not show it. A method throws `Unreadable` if the server gave no usable answer.

import * as z from 'zod';
import type { EndpointSettings } from '../../platform/http/endpoint.js';
import { Unreadable } from '../../platform/http/failure.js';

export type Labels = Record<string, string>;

/** One pending or firing instance of a rule. */
export interface ActiveAlert {
  labels: Labels;
  isFiring: boolean;
  /** When it began to pend, in epoch ms on the server's clock. */
  activeAt: number | null;
}

/** Expressions, labels and errors can hold addresses, so none of them may be shown or recorded. */
export interface Rule {
  kind: 'alerting' | 'recording';
  name: string;
  group: string;
  /** The file, namespace or folder in which the server keeps its group. */
  folder: string;
  /** Which of the rules with this kind, name and group it is, from 0. With those, it names the rule across edits. */
  place: number;
  /** Covers all that decides whether, when and to whom it fires. Annotations are left out. */
  hash: string;
  expression: string;
  /** As written, so a value may be a template. */
  labels: Labels;
  annotations: Labels;
  forSeconds: number;
  keepFiringSeconds: number;
  /** Null for a rule in a file that leaves it to a server which does not tell. */
  evaluationSeconds: number | null;
  /** How far its evaluations lag behind the clock. ALERTS is backdated by as much. Only a file shows a group's own. */
  queryOffsetSeconds: number | null;
  /** The server's own words, if the last evaluation failed. */
  error: string | null;
  isPaused: boolean;
  /** Whether the engine itself says that the last evaluation found nothing to test. */
  sawNoData: boolean;
  /** Epoch ms on the server's clock. */
  evaluatedAt: number | null;
  alerts: ActiveAlert[];
  /** The labels and annotations that the server could not fill in for one of `alerts`. */
  failedTemplates: string[];
  /** Where it is written, if it came from a file. */
  at?: { file: string; line: number };
}

/** The server found fault with an expression. `cause` is its own words, which can quote labels. */
export class RejectedQuery extends Unreadable {
  constructor(override readonly cause: string) {
    super('rejected a query');
  }
}

export interface Series {
  labels: Labels;
  value: number;
}

/** The samples of one series, as epoch ms on the server's clock and a value. */
export interface Samples {
  labels: Labels;
  points: [atMs: number, value: number][];
}

/** The data that the rules are evaluated on. Times are epoch ms on the server's clock. */
export interface Data {
  /** Throws `RejectedQuery` if the fault is the expression's. */
  query(expression: string, atMs?: number): Promise<Series[]>;
  /** The raw samples of a range selector. */
  samples(range: string, atMs?: number): Promise<Samples[]>;
  /** The values that a label had in the last so many seconds, among the series of a selector or among all. */
  labelValues(label: string, seconds: number, selector?: string): Promise<string[]>;
  /** The metrics that its targets describe, whether or not they have series. None if it does not tell. */
  declaredMetrics(): Promise<string[]>;
  /** Whether `rate` needs two samples in its window, and `increase` misses a counter's first. Not in MetricsQL. */
  isStrict: boolean;
}

export interface ScrapeJob {
  name: string;
  intervalSeconds: number;
  timeoutSeconds: number;
  /** Set if none of its targets has been tried yet, as in a server's first seconds. */
  isWaiting?: true;
}

/** What happens to an alert between the rule and Alertmanager. */
export interface Sending {
  /** The base addresses of those that it sends to now. */
  alertmanagers: string[] | undefined;
  externalLabels: Labels | undefined;
  /** `alert_relabel_configs`, as the server's configuration has them. */
  relabelling: unknown[] | undefined;
}

export interface Timing {
  /** By the `job` label of their targets. A job whose targets differ is listed once for each timing. */
  jobs: ScrapeJob[] | undefined;
  /** What a group has unless it sets its own. */
  evaluationSeconds: number | undefined;
  queryOffsetSeconds: number | undefined;
}

export interface RuleEngine {
  /** Alerting and recording rules, in the server's order. */
  rules(): Promise<Rule[]>;
  /** Undefined if the engine's data cannot be asked in PromQL. */
  data(): Promise<Data | undefined>;
  /** The alerts that fired in the last so many seconds, each with the last time at which it did. */
  lastFired(seconds: number): Promise<{ labels: Labels; atMs: number }[] | undefined>;
  timing(): Promise<Timing>;
  sending(): Promise<Sending>;
  /** The labels that the engine itself puts on each alert of a rule, besides `alertname`. */
  ownLabels(rule: Rule): Labels;
}

/** A target's `rule_source`. */
export type RuleSource = EndpointSettings & {
  type: string;
  /** Where to ask queries, for an engine that keeps no data itself. */
  datasource?: EndpointSettings;
};

export interface EngineKind {
  /** What screens call it, such as "Prometheus". */
  title: string;
  schema: z.ZodType<RuleSource> & { shape: { type: z.ZodLiteral<string> } };
  /** Asks nothing yet. Paths in the source are from `home`. */
  open(source: RuleSource, home: string): RuleEngine;
}

const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400, w: 604_800, y: 31_536_000 };
const PART = /(\d+(?:\.\d+)?)(ms|[smhdwy])/g;

/** Undefined if the text is no duration. */
export function secondsIn(text: string): number | undefined {
  if (text === '0') return 0;
  if (text === '' || text.replace(PART, '') !== '') return undefined;
  return [...text.matchAll(PART)].reduce(
    (sum, [, count, unit = '']) => sum + Number(count) * (UNIT_SECONDS[unit] ?? 0),
    0,
  );
}

export const promDuration = z
  .string()
  .transform(secondsIn)
  .pipe(z.number('must be a duration such as 30s, 5m or 1h30m'));
