// This module holds an alert against routes, inhibit rules and time intervals. Only some of its labels may be
// known, so an answer may be "cannot tell".

import { DateTime } from 'luxon';
import type { Fork, Inhibition } from '../../sources/alertmanager/configuration.js';
import { allOf, type Maybe, not, valueIn } from '../../sources/alertmanager/labels.js';
import type { Route, Routing } from '../../sources/alertmanager/routes.js';
import type { LabelSet } from '../scan/result.js';

export interface Taken {
  /** Those that it takes for some value of the unknown labels. Never empty. */
  possible: Fork[];
  /** Those that it takes for every value. */
  certain: Fork[];
  /** The routes on its way whose matchers could not be decided. */
  undecided: Fork[];
}

export function routesTaken(fork: Fork, set: LabelSet): Taken {
  const taken: Taken = { possible: [], certain: [], undecided: [] };
  let [isReached, mayStay] = [true, true];
  for (const child of fork.children) {
    const fits = child.condition.fits(set);
    if (fits === false) continue;
    const below = routesTaken(child, set);
    taken.possible.push(...below.possible);
    taken.undecided.push(...(fits ? [] : [child]), ...below.undecided);
    if (fits && isReached) taken.certain.push(...below.certain);
    if (fits) mayStay = false;
    if (child.continues) continue;
    if (fits) break;
    isReached = false;
  }
  if (taken.possible.length === 0) taken.certain.push(fork);
  if (mayStay) taken.possible.push(fork);
  return taken;
}

/** An alert that fires now. */
export interface Source {
  set: LabelSet;
  /** Whether its rule can never stop. */
  isForEver: boolean;
}

export interface Inhibited {
  inhibition: Inhibition;
  /** Which of the inhibit rules, from 1. */
  number: number;
  source: Source;
  isCertain: boolean;
}

function areEqual(one: LabelSet, other: LabelSet, name: string): Maybe {
  const [a, b] = [valueIn(one, name), valueIn(other, name)];
  return a === undefined || b === undefined ? undefined : a === b;
}

/** Gives the strongest inhibition of an alert: a certain one that lasts, else one that holds now, else a possible one. */
export function inhibitorOf(inhibitions: Inhibition[], sources: Source[]): (set: LabelSet) => Inhibited | undefined {
  const rules = inhibitions.map((inhibition, index) => {
    const fitting = sources
      .map((source) => ({ source, isSource: inhibition.source.fits(source.set) }))
      .filter(({ isSource }) => isSource !== false)
      .map((fit) => ({ ...fit, isTarget: inhibition.target.fits(fit.source.set) }));
    // In an outage, thousands of alerts differ in nothing that the rule looks at.
    const keyOf = ({ source, isSource, isTarget }: (typeof fitting)[number]): string =>
      JSON.stringify([
        source.isForEver,
        isSource,
        isTarget,
        ['alertname', ...inhibition.equal].map((name) => valueIn(source.set, name)),
      ]);
    return { inhibition, number: index + 1, fitting: [...new Map(fitting.map((fit) => [keyOf(fit), fit])).values()] };
  });

  return (set) => {
    const found = rules.flatMap(({ inhibition, number, fitting }) => {
      const isTarget = fitting.length > 0 && inhibition.target.fits(set);
      if (isTarget === false) return [];
      const isSourceToo = inhibition.source.fits(set);
      return fitting.flatMap((fit): Inhibited[] => {
        // A graver alert of the same name tells of the same trouble, and stands in for this one while it fires.
        if (!fit.source.isForEver && areEqual(set, fit.source.set, 'alertname')) return [];
        const holds = allOf([
          isTarget,
          fit.isSource,
          // Two alerts that each fit both sides do not inhibit one another.
          not(allOf([isSourceToo, fit.isTarget])),
          ...inhibition.equal.map((name) => areEqual(set, fit.source.set, name)),
        ]);
        const counts = holds ?? fit.source.isForEver;
        return counts ? [{ inhibition, number, source: fit.source, isCertain: holds === true }] : [];
      });
    });
    const certain = found.filter(({ isCertain }) => isCertain);
    return certain.find(({ source }) => source.isForEver) ?? certain[0] ?? found[0];
  };
}

const DAYS_AHEAD = 366;

/** Epoch ms: `nowMs` if it is not muted, and null if it is for all of the coming year. Undefined if Smith cannot tell. */
export type Opening = number | null | undefined;

function nextOpening(routing: Routing, route: Route, nowMs: number): Opening {
  const muting = routing.mutingOf(route, nowMs);
  if (!muting) return muting === null ? nowMs : undefined;
  const named = [...route.muteIntervals, ...route.activeIntervals];
  const periods = routing.intervals.flatMap(
    ({ name, time_intervals }) => (named.includes(name) && time_intervals) || [],
  );
  // Muting can change only at midnight, or at a time that a period names.
  const edges = [{ location: 'UTC', times: [] }, ...periods].flatMap(({ location, times }) => {
    const clocks = ['00:00', ...(times ?? []).flatMap(({ start_time, end_time }) => [start_time, end_time])];
    return clocks.map((clock) => ({ clock, today: DateTime.fromMillis(nowMs, { zone: location ?? 'UTC' }) }));
  });
  for (let days = 0; days <= DAYS_AHEAD; days++) {
    const moments = edges.map(({ clock, today }) => {
      const [hour, minute] = clock.split(':').map(Number);
      return today.plus({ days }).set({ hour, minute, second: 0, millisecond: 0 }).toMillis();
    });
    if (moments.some(Number.isNaN)) return undefined;
    for (const atMs of [...new Set(moments)].filter((atMs) => atMs > nowMs).sort((a, b) => a - b)) {
      const then = routing.mutingOf(route, atMs);
      if (!then) return then === null ? atMs : undefined;
    }
  }
  return null;
}

/** Looking a year ahead takes a while, and many routes name the same intervals. */
export function openingsIn(routing: Routing, nowMs: number): (route: Route) => Opening {
  const known = new Map<string, Opening>();
  return (route) => {
    const key = JSON.stringify([route.muteIntervals, route.activeIntervals]);
    if (!known.has(key)) known.set(key, nextOpening(routing, route, nowMs));
    return known.get(key);
  };
}
