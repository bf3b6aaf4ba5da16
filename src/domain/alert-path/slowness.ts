// This module diagnoses an alert that nothing stopped, and that only waited too long on its way.

import { seconds } from '../text.js';
import { because, type Diagnosis, joined } from './cause.js';
import { written } from './forecast.js';
import type { AlertPath, FollowedRule } from './path.js';
import { changeToMeet, RESOLVED_RESENT_SECONDS, sum, toBlame, type Wait, waitsOf } from './waits.js';

export function heldInGroup({ name, settings: { group_interval_s } }: FollowedRule): Diagnosis {
  const interval = written(group_interval_s ?? 0);
  const cooldown = Math.ceil((group_interval_s ?? 0) + RESOLVED_RESENT_SECONDS + 60);
  return because(
    'group_interval',
    `${name} joined a group with a recent notice, so Alertmanager held it for the next (group_interval: ${interval}).`,
    `Lower group_interval below the SLA, or add a label to group_by that gives this alert a group of its own. ` +
      `If the recent notice was an earlier run's, set cooldown_seconds to ${cooldown}.`,
  );
}

function slow({ kind, seconds: length }: Wait, rule: FollowedRule, hasFired: boolean): Diagnosis {
  const { name, settings } = rule;
  const took = seconds(length);
  const set = (value: number | null): string => `${kind}: ${written(value ?? 0)}`;
  switch (kind) {
    case 'scrape_interval':
      return because(kind, `The first bad scrape came ${took} after the fault (${set(settings.scrape_s)}).`);
    case 'evaluation_interval':
      return because(kind, `${name} had to wait ${took} to be evaluated (${set(settings.evaluation_s)}).`);
    case 'for':
      return because(kind, `${name} ${hasFired ? 'was' : 'has to be'} pending for ${took} (${set(settings.for_s)}).`);
    case 'group_wait':
      return because(kind, `Alertmanager holds the first notice of ${name} back (${set(settings.group_wait_s)}).`);
    case 'group_interval':
      return heldInGroup(rule);
    case 'metric':
      return because(
        kind,
        `The metrics took ${took} to cross the threshold of ${name}, which is longer than a scrape explains.`,
        "Shorten the exporter's own checks, or the window in the rule's expression.",
      );
    case 'handover':
      return because(
        kind,
        `${name} was seen at Alertmanager ${took} after it fired.`,
        'Check the link from Prometheus to Alertmanager, and that poll_interval_seconds is well below the SLA.',
      );
    case 'delivery':
      return because(
        kind,
        `The notice of ${name} took ${took} to arrive once it was ${settings.group_wait_s === null ? 'firing' : 'due'}.`,
        "Look for retries in Alertmanager's log, and for delays at the receiving end.",
      );
  }
}

/** Undefined if the waits do not come near to explaining the miss. */
export function tooSlow(path: AlertPath, rule: FollowedRule, slaSeconds: number): Diagnosis | undefined {
  const waits = waitsOf(path, rule);
  if (sum(waits.map((wait) => wait.seconds)) < slaSeconds * 0.8) return undefined;
  const blamed = toBlame(waits, slaSeconds);
  const found = joined(blamed.map((wait) => slow(wait, rule, path.stages.firing !== null)));
  return { ...found, fixes: [...changeToMeet(waits, blamed, rule.settings, slaSeconds), ...found.fixes] };
}
