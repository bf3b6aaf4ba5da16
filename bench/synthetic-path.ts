// This module makes up the path of an alert for a made-up run.

import type { AlertPath, FollowedRule } from '../src/evidence/alert-path-schema.js';
import type { RunRecord } from '../src/evidence/record.js';

/** The rule fires as the run's first source sees the alert, and never matches if that source saw none. */
export function syntheticPath(
  { timeline }: RunRecord,
  server: string,
  { name, group, place, hash }: Pick<FollowedRule, 'name' | 'group' | 'place' | 'hash'>,
  doubt: string | null = null,
): AlertPath {
  const [fault, restore] = [timeline.fault_at ?? 0, timeline.restore?.started_at ?? 0];
  const seen = timeline.alerts[0]?.seen_at ?? null;
  const pending = seen && fault + 1000;
  const settings = {
    scrape_s: 1,
    scrape_timeout_s: 1,
    evaluation_s: 1,
    for_s: 5,
    group_wait_s: 0,
    group_interval_s: 60,
  };
  return {
    server,
    rule: {
      name,
      group,
      place,
      hash,
      settings,
      unhealthy: false,
      differing_labels: [],
      blocked: null,
      group_was_open: false,
      doubt,
    },
    missing: null,
    stages: {
      fault,
      bad_scrape: pending,
      pending,
      firing: seen,
      at_alertmanager: seen,
      delivered: null,
      restore,
      resolved: null,
    },
    awaited: ['at_alertmanager'],
    sending: null,
    others: [],
  };
}
