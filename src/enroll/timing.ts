// This module derives a new target's SLAs and other times from the real intervals of its monitoring. They are what
// sound monitoring with those settings can meet, so a first FAIL points to a defect and not to a guess.
import type { Line } from '../adapters/config/entry-text.js';
import { forecast, written } from '../domain/alert-path/forecast.js';

/** A health check or an exporter needs a few tries to call a node down, before Prometheus can see it. */
const NOTICE_SECONDS = 15;

export interface Intervals {
  scrape_s: number;
  scrape_timeout_s: number;
  /** The longest range in the rule's expression. */
  window_s: number;
  evaluation_s: number;
  for_s: number;
  group_wait_s: number;
}

const roundUp = (seconds: number): number => Math.ceil(seconds / 5) * 5;

const sum = (parts: Record<string, number>): string =>
  Object.entries(parts)
    .filter(([, seconds]) => seconds > 0)
    .map(([name, seconds]) => `${name} ${written(seconds)}`)
    .join(' + ');

export function slaLines(intervals: Intervals): Line[] {
  const { scrape_s, scrape_timeout_s, window_s, evaluation_s, for_s, group_wait_s } = intervals;
  const toDetect = {
    'health checks': NOTICE_SECONDS,
    scrape: scrape_s,
    'its timeout': scrape_timeout_s,
    range: window_s,
  };
  const toAlert = { evaluation: evaluation_s, for: for_s, group_wait: group_wait_s };
  return [
    {
      key: 'detect_sla_seconds',
      value: roundUp(NOTICE_SECONDS + scrape_s + scrape_timeout_s + window_s),
      comment: `At worst: ${sum(toDetect)}. Lower it to what you promise.`,
    },
    {
      key: 'alert_sla_seconds',
      value: roundUp(NOTICE_SECONDS + window_s + forecast(intervals).latest_s),
      comment: `At worst: detection + ${sum(toAlert)}.`,
    },
  ];
}

/** Long enough to tell a late alert from a missing one, by the default grace of half the SLA. */
export const maxDurationFor = (longestSlaSeconds: number): number => roundUp(longestSlaSeconds * 1.5 + 10);

/** Only those for which Smith's default would not suit this monitoring. */
export function samplingLines({ scrape_s, window_s }: Intervals): Line[] {
  const recovery = roundUp(2 * (NOTICE_SECONDS + window_s + 4 * scrape_s));
  return [
    scrape_s < 10 && { key: 'poll_interval_seconds', value: Math.max(1, scrape_s) },
    3 * scrape_s > 120 && { key: 'max_sample_age_seconds', value: 3 * scrape_s, comment: 'Three scrapes.' },
    recovery > 300 && {
      key: 'restore_timeout_seconds',
      value: recovery,
      comment: 'The probe needs this long to show a recovery.',
    },
  ].filter((line) => line !== false);
}
