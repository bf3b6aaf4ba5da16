// This module finds out what a server's data holds for the parts of its rules. Each distinct question is asked once,
// and one answer often settles many: if a whole expression could give series, so could all that it needs.

import { Unreadable } from '../../platform/http/failure.js';
import { groupBy } from '../../shared/group.js';
import { type Matcher, testOf } from '../../sources/alertmanager/route-matchers.js';
import { type Data, RejectedQuery, type Rule, type ScrapeJob, type Series } from '../engines/engine.js';
import { argsOf, isAbsence, isVector, parseRule, type Part, type Selector, selectorText } from './expression.js';
import type { StandIns } from './rule-files.js';
import { grouped, unfiltered, withLabels } from './unfiltered.js';

/** How far back Smith looks for a series that is not there now. Only the index is read. */
export const HISTORY_SECONDS = 7 * 86_400;
/** After this many failures in a row, the server is left in peace. */
const MAX_FAILURES = 5;

export type Presence =
  | 'present'
  /** Its targets give the metric, but not with these labels. An error's series may come only with the error. */
  | 'awaited'
  /** Only its recording rules can tell. */
  | 'recorded'
  | 'gone'
  | 'never';

/** The engine writes these series only while an alert is active. */
export const readsAlerts = ({ metric }: Selector): boolean => metric === 'ALERTS' || metric === 'ALERTS_FOR_STATE';

/** The matchers that say whose series these are, and not what happened. */
export const targetMatchers = ({ metric, matchers }: Selector): Matcher[] =>
  matchers.filter(({ name }) => metric === 'up' || ['job', 'instance', '__name__'].includes(name));

/** The selector for all that its targets give of its metric. */
export function familyOf(selector: Selector): string {
  return selectorText(selector.metric, selector.metric === undefined ? selector.matchers : targetMatchers(selector));
}

/** Undefined if the pattern is not valid. */
export function fitting(values: string[], matcher: Matcher): string[] | undefined {
  try {
    return values.filter(testOf(matcher));
  } catch {
    return undefined;
  }
}

export const ofJobs = ({ matchers }: Selector, jobs: string[]): string[] =>
  matchers.reduce((left, matcher) => (matcher.name === 'job' ? (fitting(left, matcher) ?? left) : left), jobs);

export interface LookupScope extends StandIns {
  data: Data;
  jobs: ScrapeJob[] | undefined;
}

export class SeriesLookup {
  private lastFailure: Unreadable | undefined;
  private failures = 0;
  private hasAnswered = false;
  private readonly answers = new Map<string, Promise<unknown>>();
  private readonly trees = new Map<Rule, Part | undefined>();
  private readonly sources = new Map<Part, Part[]>();
  private readonly giving = new Set<Part>();
  private readonly recorders: Map<string, Rule[]>;

  constructor(readonly scope: LookupScope) {
    this.recorders = groupBy(
      scope.rules.filter(({ kind }) => kind === 'recording'),
      ({ name }) => name,
    );
  }

  /** Why the server cannot be read. A question that fails among others that do not only makes its rule unknown. */
  get failure(): Unreadable | undefined {
    return this.failures >= MAX_FAILURES || !this.hasAnswered ? this.lastFailure : undefined;
  }

  private async ask<T>(read: (data: Data) => Promise<T>): Promise<T> {
    if (this.failure && this.failures >= MAX_FAILURES) throw this.failure;
    try {
      const answer = await read(this.scope.data);
      this.failures = 0;
      this.hasAnswered = true;
      return answer;
    } catch (error) {
      if (error instanceof Unreadable && !(error instanceof RejectedQuery)) {
        this.lastFailure = error;
        this.failures++;
      }
      throw error;
    }
  }

  once<T>(key: string, read: (data: Data) => Promise<T>): Promise<T> {
    if (!this.answers.has(key)) this.answers.set(key, this.ask(read));
    return this.answers.get(key) as Promise<T>;
  }

  query(query: string): Promise<Series[]> {
    return this.once(query, (data) => data.query(query));
  }

  async has(query: string): Promise<boolean> {
    return (await this.query(`count(${query})`)).length > 0;
  }

  /** Those that a label had within the history. */
  values(label: string, selector?: string): Promise<string[]> {
    return this.once(`${label} of ${selector}`, (data) => data.labelValues(label, HISTORY_SECONDS, selector));
  }

  /** Those that a label has now. It is '' for a series without it. */
  async valuesNow(label: string, query: string): Promise<string[]> {
    const series = await this.query(grouped({ isKept: true, labels: [label] }, query));
    return series.map(({ labels }) => labels[label] ?? '');
  }

  recordedNames(): string[] {
    return [...this.recorders.keys()];
  }

  /** Undefined if the expression is not PromQL. */
  treeOf(rule: Rule): Part | undefined {
    if (!this.trees.has(rule)) {
      // A rule that is met again on the way down has no tree yet, which keeps the trees free of cycles.
      this.trees.set(rule, undefined);
      const tree = parseRule(rule, (metric) => this.recorders.get(metric) ?? []);
      if (tree) this.findSources(tree);
      this.trees.set(rule, tree);
    }
    return this.trees.get(rule);
  }

  private findSources(part: Part): void {
    for (const arg of argsOf(part)) this.findSources(arg);
    if (part.kind !== 'selector') return;
    const trees = part.recorders.map((rule) => this.treeOf(rule));
    if (trees.every((tree) => tree !== undefined)) this.sources.set(part, trees);
  }

  /** The expressions of the recording rules behind a selector. None if one of them cannot be followed. */
  sourcesOf(part: Part): Part[] {
    return this.sources.get(part) ?? [];
  }

  /** The part and all behind it, through recording rules too. `argsIn` may leave some out. */
  partsBehind(top: Part, argsIn: (part: Part) => Part[] = argsOf): Part[] {
    const parts = new Set([top]);
    for (const part of parts) for (const next of [...argsIn(part), ...this.sourcesOf(part)]) parts.add(next);
    return [...parts];
  }

  private isUnloaded({ recorders }: Selector): boolean {
    return recorders.some((rule) => this.scope.unloaded.has(rule));
  }

  private noteGiving(part: Part): void {
    if (part.kind === 'selector' && this.isUnloaded(part)) return;
    this.giving.add(part);
    const sources = this.sourcesOf(part);
    const operator = part.kind === 'binary' ? part.operator : '';
    if (operator === 'or' || isAbsence(part) || sources.length > 1) return;
    const needed = operator === 'unless' ? argsOf(part).slice(0, 1) : argsOf(part);
    for (const next of [...needed.filter(isVector), ...sources]) this.noteGiving(next);
  }

  async presenceOf(selector: Selector): Promise<Presence> {
    if (this.giving.has(selector)) return 'present';
    if (this.isUnloaded(selector)) return 'recorded';
    if (await this.has(selectorText(selector.metric, selector.matchers))) return 'present';
    // Other alerts are no kin: they share no labels with the one that is awaited.
    if (readsAlerts(selector)) return 'never';
    const family = familyOf(selector);
    if (await this.has(family)) return 'awaited';
    if (selector.recorders.length > 0) return 'recorded';
    return (await this.values('__name__', family)).length > 0 ? 'gone' : 'never';
  }

  /** The query for what the part could give. Where a selector has no series, their nearest kin stand in. */
  async queryFor(top: Part): Promise<string> {
    const presences = new Map<Part, Presence>();
    for (const part of this.partsBehind(top, neededArgs))
      if (part.kind === 'selector') presences.set(part, await this.presenceOf(part));
    const queryOf = (selector: Selector): string => {
      const [presence, sources] = [presences.get(selector), this.sourcesOf(selector)];
      const own = selectorText(selector.metric, selector.matchers);
      if (presence === 'awaited') return familyOf(selector);
      if (presence === 'gone') return `last_over_time(${own}[1h])`;
      if (presence !== 'recorded' || sources.length === 0) return own;
      const recorded = sources.map((source) => {
        const { labels } = source.rule;
        return withLabels(grouped({ isKept: false, labels: Object.keys(labels) }, unfiltered(source, queryOf)), labels);
      });
      return `(${recorded.join(' or ')})`;
    };
    return unfiltered(top, queryOf);
  }

  /** Whether the part could give series. */
  async gives(part: Part): Promise<boolean> {
    return this.giving.has(part) || this.has(await this.queryFor(part));
  }

  /** The series that a whole rule could give. `reduce` wraps the query, to keep the answer small. */
  async seriesOf(top: Part, reduce: (query: string) => string): Promise<Series[]> {
    const asWritten = unfiltered(top, ({ metric, matchers }) => selectorText(metric, matchers));
    if ((await this.query(reduce(asWritten))).length > 0) this.noteGiving(top);
    return this.query(reduce(await this.queryFor(top)));
  }

  /** The jobs that may scrape a selector's series. None if the server does not say. */
  async jobsOf(selector: Selector): Promise<ScrapeJob[]> {
    const { jobs = [] } = this.scope;
    const names = new Set(ofJobs(selector, [...new Set(jobs.map(({ name }) => name))]));
    const named = jobs.filter(({ name }) => names.has(name));
    const timings = groupBy(named, ({ intervalSeconds, timeoutSeconds }) => `${intervalSeconds} ${timeoutSeconds}`);
    if (timings.size < 2 || selector.metric === undefined) return named;
    const found: ScrapeJob[] = [];
    for (const alike of timings.values()) {
      const value = alike.map(({ name }) => name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|');
      const ofThese = selectorText(undefined, [{ name: 'job', value, isRegex: true, isEqual: true }]);
      if ((await this.values('__name__', ofThese)).includes(selector.metric)) found.push(...alike);
    }
    return found;
  }
}

/** Those without whose series the part gives less. What `absent` or `unless` looks for may well be missing. */
export function neededArgs(part: Part): Part[] {
  if (isAbsence(part)) return [];
  return part.kind === 'binary' && part.operator === 'unless' ? [part.args[0]] : argsOf(part);
}
