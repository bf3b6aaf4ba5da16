// This module holds the samples of the demo's stand-in for Prometheus, and evaluates as much PromQL on them as the
// demo's rules and Smith's questions need. It throws on the rest, so that no answer is made up.

import { type Labels, type Rule, secondsIn, type Series } from '../rules/engines/engine.js';
import {
  type Binary,
  type Call,
  type Grouping,
  parseRule,
  type Part,
  type Selector,
} from '../rules/scan/expression.js';
import { isMatchedOn } from '../rules/scan/unfiltered.js';
import { groupBy } from '../shared/group.js';
import { testOf } from '../sources/alertmanager/route-matchers.js';

/** A series over time. Each point is epoch ms and a value, and NaN marks where the series ended. */
export interface Track {
  labels: Labels;
  points: [number, number][];
}

const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
};
const TESTS: Record<string, (a: number, b: number) => boolean> = { '==': (a, b) => a === b, '>': (a, b) => a > b };
const REDUCERS: Record<string, (values: number[]) => number> = {
  count: (values) => values.length,
  max: (values) => Math.max(...values),
};

function beyond({ text }: Part): never {
  throw new Error(`this stand-in cannot evaluate ${text}`);
}

export const keyOf = (labels: Labels): string => JSON.stringify(Object.entries(labels).sort());

export const kept = (labels: Labels, grouping: Grouping = { isKept: false, labels: [] }): Labels =>
  Object.fromEntries(Object.entries(labels).filter(([name]) => name !== '__name__' && isMatchedOn(grouping, name)));

const msIn = (duration = ''): number => (secondsIn(duration) ?? 0) * 1000;

export function parse(expression: string): Part {
  const part = parseRule({ expression } as Rule, () => []);
  if (!part) throw new Error('the query is not PromQL');
  return part;
}

export const isRange = (part: Part): boolean =>
  part.kind === 'subquery' || (part.kind === 'selector' && part.rangeSeconds !== undefined);

function addTo(tracks: Map<string, Track>, atMs: number, { labels, value }: Series): void {
  const track = tracks.get(keyOf(labels)) ?? { labels, points: [] };
  track.points.push([atMs, value]);
  tracks.set(keyOf(labels), track);
}

export class Samples {
  readonly tracks = new Map<string, Track>();

  /** Takes all that there is at this moment. A series that is not among them has ended. */
  record(atMs: number, all: Series[]): void {
    for (const series of all) addTo(this.tracks, atMs, series);
    for (const { points } of this.tracks.values()) if (points.at(-1)?.[0] !== atMs) points.push([atMs, NaN]);
  }

  /** Its series, with their points until then. */
  private select({ metric, matchers, shift }: Selector, atMs: number): (Track & { endMs: number })[] {
    const endMs = atMs - msIn(shift.replace('offset ', ''));
    return [...this.tracks.values()]
      .filter(({ labels }) => (metric ?? labels.__name__) === labels.__name__)
      .filter(({ labels }) => matchers.every((matcher) => testOf(matcher)(labels[matcher.name] ?? '')))
      .map(({ labels, points }) => ({ labels, endMs, points: points.filter(([at]) => at <= endMs) }));
  }

  private latest(selector: Selector, atMs: number): (Series & { sampledAt: number })[] {
    return this.select(selector, atMs).flatMap(({ labels, points }) => {
      const [sampledAt, value] = points.at(-1) ?? [0, NaN];
      return Number.isNaN(value) ? [] : { labels, value, sampledAt };
    });
  }

  range(part: Part, atMs: number): Track[] {
    if (part.kind === 'selector') {
      const spanMs = (part.rangeSeconds ?? beyond(part)) * 1000;
      return this.select(part, atMs).flatMap(({ labels, points, endMs }) => {
        const within = points.filter(([at, value]) => at > endMs - spanMs && !Number.isNaN(value));
        return within.length > 0 ? { labels, points: within } : [];
      });
    }
    const [, spanMs = 0, stepMs = 0] = /\[(\w+):(\w+)\]$/.exec(part.text)?.map(msIn) ?? [];
    if (part.kind !== 'subquery' || stepMs === 0) beyond(part);
    const tracks = new Map<string, Track>();
    for (let at = Math.ceil((atMs - spanMs) / stepMs) * stepMs; at <= atMs; at += stepMs)
      for (const series of this.instant(part.args[0], at)) addTo(tracks, at, series);
    return [...tracks.values()];
  }

  /** A number is one series with no labels. */
  instant(part: Part, atMs: number): Series[] {
    if (part.kind === 'number') return [{ labels: {}, value: part.value }];
    if (part.kind === 'selector') return this.latest(part, atMs);
    if (part.kind === 'call') return this.call(part, atMs);
    if (part.kind === 'binary') return this.binary(part, atMs);
    if (part.kind !== 'aggregate') beyond(part);
    const [first = [], second = []] = part.args.map((arg) => this.instant(arg, atMs));
    if (part.name === 'topk') return second.sort((a, b) => b.value - a.value).slice(0, first[0]?.value);
    const reduce = REDUCERS[part.name] ?? beyond(part);
    return [...groupBy(first, ({ labels }) => keyOf(kept(labels, part.grouping))).values()].map((group) => ({
      labels: kept(group[0]?.labels ?? {}, part.grouping),
      value: reduce(group.map(({ value }) => value)),
    }));
  }

  private call(part: Call, atMs: number): Series[] {
    if (part.name === 'time') return [{ labels: {}, value: atMs / 1000 }];
    const arg = part.args[0] ?? beyond(part);
    if (part.name === 'vector') return this.instant(arg, atMs);
    if (part.name === 'timestamp' && arg.kind === 'selector')
      return this.latest(arg, atMs).map(({ labels, sampledAt }) => ({ labels: kept(labels), value: sampledAt / 1000 }));
    const reduce = REDUCERS[part.name.replace(/_over_time$/, '')] ?? beyond(part);
    return this.range(arg, atMs).map(({ labels, points }) => ({
      labels: kept(labels),
      value: reduce(points.map(([, value]) => value)),
    }));
  }

  private binary(part: Binary, atMs: number): Series[] {
    const { operator, grouping, args } = part;
    const [left, right] = [this.instant(args[0], atMs), this.instant(args[1], atMs)];
    const among = (others: Series[]) => (series: Series) =>
      others.some(({ labels }) => keyOf(kept(labels, grouping)) === keyOf(kept(series.labels, grouping)));
    if (operator === 'and') return left.filter(among(right));
    if (operator === 'unless') return left.filter((series) => !among(right)(series));
    if (operator === 'or') return [...left, ...right.filter((series) => !among(left)(series))];

    if (part.isBool || (args[1].kind !== 'number' && args[1].text !== 'time()')) beyond(part);
    const [number, test] = [right[0]?.value ?? NaN, TESTS[operator]];
    if (test) return left.filter(({ value }) => test(value, number));
    const apply = ARITHMETIC[operator] ?? beyond(part);
    return left.map(({ labels, value }) => ({ labels: kept(labels), value: apply(value, number) }));
  }
}
