// This module puts a new entry together. A key comes from `--key`, else from what was read or given, else from the
// registry's defaults. Only then does Smith assume a value, and it lists each one for the owner to check.

import { Inference } from '../compat/inferred-files.js';
import { isSecretsManager } from '../faults/hard-deny.js';
import { Survey } from '../faults/scripts/survey.js';
import type { Root } from '../platform/root.js';
import { duration, flag } from '../platform/yaml/fields.js';
import type { Line } from '../registry/append-entry.js';
import { ACTION_KEYS, environment } from '../registry/target-schema.js';
import { forecast, written } from '../rules/path/forecast.js';
import { misuse } from '../shared/errors.js';
import type { Fields } from '../shared/json.js';
import type { Target } from '../shared/target.js';
import { oneLine } from '../shared/text.js';
import { firstLines, merged } from './enroll-request.js';
import type { Server } from './monitoring.js';
import { type ChosenAlert, mayBeShown } from './pick-alert.js';

// The SLAs are what sound monitoring with these real intervals can meet, so a first FAIL points to a defect and not to
// a guess.

/** A health check or an exporter needs a few tries to call a node down, before Prometheus can see it. */
const NOTICE_SECONDS = 15;

/** The most that any of a target's times may be. */
const LONGEST_SECONDS = 86_400;

export interface Intervals {
  scrape_s: number;
  scrape_timeout_s: number;
  /** The longest range in the rule's expression. */
  window_s: number;
  query_offset_s: number;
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

/** What the alert waits for, by the names of the settings. */
const waitsOf = ({ for_s, window_s, group_wait_s, evaluation_s, scrape_s }: Intervals): string =>
  sum({ for: for_s, range: window_s, group_wait: group_wait_s, evaluation: evaluation_s, scrape: scrape_s });

function slaLines(intervals: Intervals): Line[] {
  const { scrape_s, scrape_timeout_s, window_s, evaluation_s, for_s, group_wait_s } = intervals;
  const toDetect = {
    'health checks': NOTICE_SECONDS,
    scrape: scrape_s,
    'its timeout': scrape_timeout_s,
    range: window_s,
  };
  const toAlert = {
    query_offset: intervals.query_offset_s,
    evaluation: evaluation_s,
    for: for_s,
    group_wait: group_wait_s,
  };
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
const maxDurationFor = (longestSlaSeconds: number): number =>
  Math.min(LONGEST_SECONDS, roundUp(longestSlaSeconds * 1.5 + 10));

/** Only those for which Smith's default would not suit this monitoring. */
function samplingLines({ scrape_s, window_s }: Intervals): Line[] {
  const recovery = Math.min(LONGEST_SECONDS, roundUp(2 * (NOTICE_SECONDS + window_s + 4 * scrape_s)));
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

export interface Enrolment {
  id: string;
  owner: string | undefined;
  service: string | undefined;
  /** Absent where `keys` hold scripts of the user's own. */
  fault: Fields | undefined;
  prometheus: Server;
  alertmanager: Server;
  alert: ChosenAlert;
  intervals: Intervals;
  /** What `--key` sets. */
  keys: Fields;
  defaults: Fields;
}

export interface DraftEntry {
  lines: Line[];
  /** Those of the lines whose value is Smith's assumption. */
  assumed: Line[];
}

function assumptions({ id, alert, fault, keys, defaults }: Enrolment): Line[] {
  const { job = '' } = alert.series;
  // The hard deny reads `system`, so a guess at it must not hide a secrets manager.
  const denied = [job, id, alert.rule.name].find(isSecretsManager);
  const isStaging = environment.safeParse(keys.env ?? defaults.env).data !== 'prod';
  const states = (key: string): boolean => key in keys || key in defaults;
  const lines: Line[] = [
    {
      key: 'system',
      value: denied ?? (mayBeShown(job) ? job : (fault?.type ?? id)),
      comment: 'What kind of thing it is.',
    },
    { key: 'env', value: 'staging', comment: 'A prod target needs a staging_twin that has passed.' },
    {
      key: 'blast_radius',
      value: isStaging ? (states('approvers') ? 'low' : 'trivial') : 'high',
      comment: 'The harm if failover does not hold. All but trivial need an approval for each run.',
    },
    { key: 'expects_failover', value: true, comment: 'Whether the service is claimed to stay up.' },
  ];
  // With no schedule, a person starts each run and is there to watch it.
  if (isStaging && !states('business_hours') && !states('schedule')) {
    const comment = 'It may run at any hour. Remove this line to keep it to business hours.';
    lines.push({ key: 'business_hours_only', value: false, comment });
  }
  return lines.filter(({ key }) => !(key in keys) && (!(key in defaults) || (key === 'system' && denied)));
}

export function composeEntry(enrolment: Enrolment): DraftEntry {
  const { id, owner, service, fault, prometheus, alertmanager, alert, intervals, keys, defaults } = enrolment;
  const assumed = assumptions(enrolment);
  const slas = slaLines(intervals);
  if (slas.some(({ key, value }) => !(key in keys) && Number(value) >= LONGEST_SECONDS)) {
    throw misuse(
      `${oneLine(alert.rule.name, 100)} is too slow to test: its waits (${waitsOf(intervals)}) come to a day or more, and no fault may ` +
        'last over 24 hours. Enroll a copy of the rule that waits less.',
    );
  }
  const times = [
    ...slas.map(({ key, value }) => keys[key] ?? value),
    keys.min_hold_seconds ?? defaults.min_hold_seconds,
  ];
  const longest = Math.max(...times.map((time) => duration().safeParse(time).data ?? 0));
  const claimsFailover = flag().safeParse(keys.expects_failover ?? defaults.expects_failover).data ?? true;
  const denial = (keys.must_deny ?? defaults.must_deny) ? ' No request that must be denied gets through.' : '';
  const { name } = alert.rule;
  const lines: Line[] = [
    ...firstLines(id, owner),
    {
      key: 'hypothesis',
      value: `Under the fault, Prometheus sees it and ${name} fires${claimsFailover ? ', while users notice nothing' : ''}.${denial}`,
    },
    ...assumed,
    ...(fault
      ? [{ key: 'fault', value: fault }]
      : ACTION_KEYS.filter((key) => key in keys).map((key) => ({ key, value: {} }))),
    {
      key: 'probe',
      value: { type: 'prometheus', ...prometheus.settings, down_when: alert.expression },
      comment: `The expression of ${name}, for the one series that the fault hits.`,
    },
    ...(service
      ? [
          {
            key: 'service_probe',
            value: { type: 'http', url: service },
            comment: 'If this fails, Smith restores at once.',
          },
        ]
      : []),
    {
      key: 'alert_source',
      value: { type: 'alertmanager', ...alertmanager.settings, match: alert.match },
      comment: 'Only an alert with all of these labels counts.',
    },
    ...slas,
    { key: 'max_duration_seconds', value: maxDurationFor(longest) },
    ...samplingLines(intervals).filter(({ key }) => !(key in defaults)),
  ];
  const withKey = (line: Line): Line =>
    line.key in keys ? { key: line.key, value: merged(line.value, keys[line.key]) } : line;
  const added = Object.keys(keys).filter((key) => !lines.some((line) => line.key === key));
  return { lines: [...lines.map(withKey), ...added.map((key) => ({ key, value: keys[key] }))], assumed };
}

/** Unless `--key` gives `files`, it starts as the registry's default and what Smith would guess, for the owner to correct. */
export function withFiles(lines: Line[], target: Target, root: Root): Line[] {
  if (lines.some(({ key }) => key === 'files')) return lines;
  const guessed = new Inference(new Survey(root)).declarationOf(target) ?? [];
  const value = [...new Set([...(target.files ?? []), ...guessed])];
  return [...lines, { key: 'files', value, comment: 'What its programs read. A run pins these and the programs.' }];
}
