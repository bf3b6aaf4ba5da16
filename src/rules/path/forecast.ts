// This module works out when an alert can arrive, from the settings on its path. `doctor`, `enroll` and a finding's
// advice all use it, so that they agree.

import type { PathSettings } from '../../evidence/alert-path-schema.js';

type Settings = Pick<PathSettings, 'evaluation_s' | 'for_s'> & Partial<PathSettings>;

/** What a notice may take on its way, beyond the wait that Alertmanager was told to make. */
export const TRANSIT_SECONDS = 2;

/** Prometheus sends a resolved alert again and again for this long, which can keep its Alertmanager group open. */
export const RESOLVED_RESENT_SECONDS = 900;

const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** A duration as Prometheus and Alertmanager print it, such as `1m30s`. */
export function written(seconds: number): string {
  let left = Math.round(seconds * 1000);
  let text = '';
  for (const [unit, ms] of Object.entries(UNITS)) {
    if (left >= ms) text += `${Math.floor(left / ms)}${unit}`;
    left %= ms;
  }
  return text || '0s';
}

/** A rule fires at an evaluation, so `for` is in effect a whole number of intervals. */
export function pendingSeconds({ for_s, evaluation_s }: Settings): number {
  return Math.ceil(Math.round(for_s * 1000) / Math.round(evaluation_s * 1000)) * evaluation_s;
}

/**
 * Seconds from the moment that the exporter can show a fault until the alert arrives. At worst the fault just misses a
 * scrape, the next scrape hangs until its timeout, and that just misses an evaluation. Leave out `group_wait_s` for
 * the arrival at Alertmanager.
 */
export function forecast(settings: Settings): { earliest_s: number; latest_s: number } {
  const earliest_s = pendingSeconds(settings) + (settings.query_offset_s ?? 0) + (settings.group_wait_s ?? 0);
  const sampling = (settings.scrape_s ?? 0) + (settings.scrape_timeout_s ?? 0) + settings.evaluation_s;
  return { earliest_s, latest_s: earliest_s + sampling };
}

/** The settings behind a forecast, such as `for: 1m`. */
export function settingsAsWritten(settings: PathSettings): string[] {
  return Object.entries({
    scrape_interval: settings.scrape_s,
    scrape_timeout: settings.scrape_timeout_s,
    query_offset: settings.query_offset_s ?? null,
    evaluation_interval: settings.evaluation_s,
    for: settings.for_s,
    group_wait: settings.group_wait_s,
  }).flatMap(([name, value]) => (value === null ? [] : `${name}: ${written(value)}`));
}
