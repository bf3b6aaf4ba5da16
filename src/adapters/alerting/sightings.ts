// This module turns what a run's alert sources saw into the last stages of the alert's path.

import type { AlertPath, Block, Glance, Stages } from '../../domain/alert-path/path.js';
import type { Target } from '../../domain/target.js';
import { alertmanagerOf } from './servers.js';
import { isDownstream } from './wanted.js';

/** What one alert source showed under the fault. */
export interface Sighting {
  showsDelivery: boolean;
  seenAt: number | null;
  /** Of the alert that counted, where the source gives it. */
  name: string | null;
  /** The states of the matching alerts that did not count. */
  dismissed: string[];
}

/** What following an alert needs to know of its run. Times are epoch ms. */
export interface RunSeen {
  faultAt: number;
  restoreAt: number;
  /** One for each alert source, in the registry's order. */
  sightings: Sighting[];
  /** From before the inject, and the last under the fault. */
  glances: { before?: Glance; last?: Glance };
}

export interface Reached extends Pick<Stages, 'at_alertmanager' | 'delivered'> {
  awaited: AlertPath['awaited'];
  block: Block['by'] | undefined;
  wasListed: boolean;
  /** When the last source saw the alert, or else the end of the fault. */
  until: number;
}

const BLOCKS = ['silenced', 'inhibited', 'muted', 'unrouted'] as const;

function lastSeen(sightings: Sighting[]): number | null {
  const times = sightings.map(({ seenAt }) => seenAt);
  return times.length > 0 && times.every((time) => time !== null) ? Math.max(...times) : null;
}

/** The sightings of those sources that hear from Prometheus. */
export const onThePath = (target: Target, { sightings }: RunSeen): Sighting[] =>
  sightings.filter((_, index) => {
    const spec = target.alert_source[index];
    return spec && (spec === alertmanagerOf(target) || isDownstream(spec));
  });

export function reachedBy(target: Target, run: RunSeen): Reached {
  const listed = run.sightings.find((_, index) => target.alert_source[index] === alertmanagerOf(target));
  const receivers = onThePath(target, run).filter(({ showsDelivery }) => showsDelivery);
  const block = BLOCKS.find((state) => listed?.dismissed.includes(state));
  const at_alertmanager = listed?.seenAt ?? null;
  return {
    awaited: [...(listed ? (['at_alertmanager'] as const) : []), ...(receivers[0] ? (['delivered'] as const) : [])],
    at_alertmanager,
    delivered: lastSeen(receivers),
    block,
    wasListed: at_alertmanager !== null || block !== undefined,
    until: lastSeen(onThePath(target, run)) ?? run.restoreAt,
  };
}
