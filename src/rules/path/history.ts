// This module says what a server's rules did while a fault was live. Prometheus writes every alert's state to the series
// ALERTS at each evaluation, which is read after the restore. What leaves no such history is noted under the fault.

import type { AlertPath, Checkpoint } from '../../evidence/alert-path-schema.js';
import { sha256 } from '../../platform/digest.js';
import { groupBy } from '../../shared/group.js';
import type { Target } from '../../shared/target.js';
import { labelsHash } from '../../sources/alert-fields.js';
import { readAttempts } from '../../sources/alertmanager/attempts.js';
import { openEngine } from '../engines/engine-kinds.js';
import { type Data, type Labels, RejectedQuery, type Rule, type RuleEngine } from '../engines/engine.js';
import { alertmanagerOf } from '../servers.js';
import { pendingSeconds } from './forecast.js';
import { alertingRules, isOnPath, ruleSourceOf, settingsOf, statedName } from './target-rules.js';

/** For each call to a server, since a run waits for them. */
export const TIMEOUT_SECONDS = 8;
/** A checkpoint keeps this many alerts, the newest first. */
const MAX_ACTIVE = 200;
/** A search for the first match evaluates the expression this often, and no closer together than this. */
const STEPS = 200;
const FINEST_STEP_MS = 50;

export const without = (labels: Labels, ...names: string[]): Labels =>
  Object.fromEntries(Object.entries(labels).filter(([name]) => !names.includes(name)));

export const identityOf = (labels: Labels): string => labelsHash(without(labels, '__name__', 'alertstate'));

/** Those whose edit during a run would spoil its proof: the ones that its sources name, if Alertmanager's all do. */
export function watchedRules(target: Target, rules: Rule[]): Rule[] {
  const each = target.alert_source
    .filter((spec) => isOnPath(target, spec))
    .map((spec) => ({ ...target, alert_source: [spec] }));
  const listing = each.flatMap((one) => alertmanagerOf(one) ?? []);
  if (listing.length === 0 || listing.some(({ match }) => !match?.alertname)) return rules;
  const names = each.map((one) => statedName(one, rules));
  return rules.filter(({ name }) => names.includes(name));
}

export const digestOf = (rules: Rule[]): string => sha256(rules.map(({ hash }) => hash).join());

/** vmalert writes ALERTS late, and only if it is told to. */
const keepsHistory = (data: Data | undefined): data is Data => data?.isStrict === true;

function activeIn(rules: Rule[], engine: RuleEngine): Checkpoint['active'] {
  const active = rules.flatMap((rule) =>
    rule.alerts.map(({ labels, isFiring, activeAt }) => ({
      labels: { ...engine.ownLabels(rule), ...labels, alertname: rule.name },
      pendingAt: activeAt ?? 0,
      firingAt: isFiring ? (activeAt ?? 0) + pendingSeconds(settingsOf(rule, undefined, undefined)) * 1000 : null,
    })),
  );
  return active.sort((a, b) => b.pendingAt - a.pendingAt).slice(0, MAX_ACTIVE);
}

async function countNotices(target: Target, home: string): Promise<Checkpoint['notices']> {
  const spec = alertmanagerOf(target);
  const attempts = spec && (await readAttempts(spec, home).catch(() => undefined));
  if (!attempts || attempts.isClustered) return null;
  const total = (name: string): number =>
    attempts.counts.reduce((sum, { counter, value }) => sum + (counter === name ? value : 0), 0);
  return { sent: total('begun'), failed: total('failed') };
}

/** Undefined where the target has no path to follow, or its server does not answer. Never rejects. */
export async function takeCheckpoint(
  target: Target,
  home: string,
  { onlyWithoutHistory = false } = {},
): Promise<Checkpoint | undefined> {
  const source = ruleSourceOf(target);
  if (!source) return undefined;
  try {
    const engine = openEngine({ ...source, timeout_seconds: TIMEOUT_SECONDS }, home);
    const hasHistory = keepsHistory(await engine.data());
    if (hasHistory && onlyWithoutHistory) return undefined;
    const [all, notices] = await Promise.all([alertingRules(engine), countNotices(target, home)]);
    const rules = watchedRules(target, all);
    const failing = rules.filter(({ error }) => error !== null).map(({ hash }) => hash);
    return { rules: digestOf(rules), failing, notices, ...(!hasHistory && { active: activeIn(all, engine) }) };
  } catch {
    return undefined;
  }
}

/** What Alertmanager's counters did between two checkpoints. A counter that fell means a restart, which hides it. */
export function sendingBetween(first: Checkpoint | undefined, last: Checkpoint | undefined): AlertPath['sending'] {
  const [from, to] = [first?.notices, last?.notices];
  if (!from || !to || to.sent < from.sent) return null;
  return to.failed > from.failed ? 'failed' : to.sent > from.sent ? 'sent' : 'none';
}

/** The life of one alert since the fault began. */
export interface Episode {
  labels: Labels;
  pendingAt: number;
  firingAt: number | null;
  /** The last evaluation at which it was active, where that is known. */
  lastAt?: number;
  /** How far its rule's evaluations lag behind the clock, as `query_offset` makes them. */
  offsetSeconds?: number;
}

/** Every time, given or returned, is epoch ms on Smith's clock. */
export class History {
  private constructor(
    private readonly data: Data | undefined,
    /** The server's clock less Smith's: the least that its answer proves. */
    private readonly aheadMs: number,
    /** The alerts at the end of the fault, for an engine that keeps no history. */
    private readonly noted: Episode[],
  ) {}

  static async open(engine: RuleEngine, last: Checkpoint | undefined): Promise<History> {
    const data = await engine.data();
    const sentAt = Date.now();
    const [now] = keepsHistory(data) ? await data.query('vector(time())') : [];
    const serverAt = now ? Math.round(now.value * 1000) : sentAt;
    return new History(data, serverAt - Math.min(Math.max(serverAt, sentAt), Date.now()), last?.active ?? []);
  }

  /** Whether expressions can be run at all. */
  get hasData(): boolean {
    return this.data !== undefined;
  }

  /** The labels of the series that an expression gave at that moment. */
  async at(expression: string, atMs: number): Promise<Labels[]> {
    const series = (await this.data?.query(expression, atMs + this.aheadMs)) ?? [];
    return series.map(({ labels }) => without(labels, '__name__'));
  }

  /** The greatest value that an expression gave at that moment; 0 if none. */
  async valueAt(expression: string, atMs: number): Promise<number> {
    const [series] = (await this.data?.query(`max(${expression})`, atMs + this.aheadMs)) ?? [];
    return series?.value || 0;
  }

  private async samples(range: string, atMs: number): Promise<{ labels: Labels; points: [number, number][] }[]> {
    const series = (await this.data?.samples(range, atMs + this.aheadMs)) ?? [];
    return series.map(({ labels, points }) => ({
      labels: without(labels, '__name__'),
      points: points.map(([at, value]) => [at - this.aheadMs, value]),
    }));
  }

  /** The alerts that became active between these times. Those that went on to fire have `alertstate: firing`. */
  async begun(fromMs: number, toMs: number): Promise<Labels[]> {
    const window = span(fromMs, toMs);
    if (keepsHistory(this.data))
      return this.at(`max_over_time(ALERTS[${window}]) unless ignoring (alertstate) ALERTS offset ${window}`, toMs);
    return this.noted
      .filter(({ pendingAt }) => pendingAt >= fromMs)
      .map(({ labels, firingAt }) => ({ ...labels, alertstate: firingAt === null ? 'pending' : 'firing' }));
  }

  /** The alerts that fired at some moment between these times. */
  fired(fromMs: number, toMs: number): Promise<Labels[]> {
    return this.at(`max_over_time(ALERTS{alertstate="firing"}[${span(fromMs, toMs)}])`, toMs);
  }

  /** The alerts with this name, from then until now. */
  async episodes(name: string, fromMs: number): Promise<Episode[]> {
    if (!keepsHistory(this.data)) return this.noted.filter(({ labels }) => labels.alertname === name);
    const nowMs = Date.now();
    const range = `{alertname=${JSON.stringify(name)}}[${span(fromMs, nowMs)}]`;
    const [alerts, starts] = [
      await this.samples(`ALERTS${range}`, nowMs),
      await this.samples(`ALERTS_FOR_STATE${range}`, nowMs),
    ];
    const firstOf = new Map(starts.map(({ labels, points }) => [identityOf(labels), points[0]]));
    return [...groupBy(alerts, ({ labels }) => identityOf(labels))].map(([identity, states]) => {
      // No server lists a group's own offset. It backdates a sample, and not the second of the start which that holds.
      const [datedAt = 0, startSeconds = 0] = firstOf.get(identity) ?? [];
      const offsetSeconds = Math.max(0, startSeconds - Math.floor((datedAt + this.aheadMs) / 1000));
      const timesOf = (some: typeof states): number[] =>
        some.flatMap(({ points }) => points.map(([at]) => at + offsetSeconds * 1000)).sort((a, b) => a - b);
      const times = timesOf(states);
      return {
        labels: without(states[0]?.labels ?? {}, 'alertstate'),
        pendingAt: times[0] ?? 0,
        firingAt: timesOf(states.filter(({ labels }) => labels.alertstate === 'firing'))[0] ?? null,
        lastAt: times.at(-1) ?? 0,
        offsetSeconds,
      };
    });
  }

  /** When an expression first gave each series; null if the server cannot evaluate it. */
  async firstMatches(
    expression: string,
    fromMs: number,
    toMs: number,
  ): Promise<{ labels: Labels; at: number }[] | null> {
    const stepMs = Math.max(FINEST_STEP_MS, Math.ceil((toMs - fromMs) / STEPS));
    try {
      const series = await this.samples(`(${expression}\n)[${span(fromMs, toMs)}:${stepMs}ms]`, toMs);
      // The steps do not fall on the last moment, which is the one that the caller knows of.
      const atEnd = (await this.at(expression, toMs)).map((labels) => ({ labels, at: toMs }));
      return [
        ...series.map(({ labels, points }) => ({ labels, at: Math.max(fromMs, points[0]?.[0] ?? toMs) })),
        ...atEnd,
      ];
    } catch (error) {
      if (!(error instanceof RejectedQuery)) throw error;
      // Another store may refuse steps this fine.
      return keepsHistory(this.data) ? null : [];
    }
  }
}

const span = (fromMs: number, toMs: number): string => `${Math.max(1, Math.round(toMs - fromMs))}ms`;
