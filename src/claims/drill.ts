// This module is what a drill adds to the alert claim: that its plan held while it was out, where an event was lost,
// and what it does not show.

import { plural } from '../shared/text.js';
import { abort, type Claim } from './claim.js';
import { poll } from './polling.js';
import type { AlertTrace, Rules, Timeline } from './timeline.js';

const CHECK_EVERY_SECONDS = 1;

/** The other claims speak of a fault. */
export const wordedFor = ({ drill }: Rules, sentence: string): string =>
  drill
    ? sentence.replace(/\b([Tt]he|[Tt]his) fault(?![\w-])/g, '$1 drill').replaceAll('fault_check', "Smith's check")
    : sentence;

/** Events set off a real rule, and are over once they are sent. */
export const sendsEvents = ({ drill }: Rules): boolean => drill?.skips_rule === false;

/** It may hold the event itself, before any rule has seen it. */
const isIndex = ({ shows_notices, shows_delivery }: AlertTrace): boolean => shows_notices === true && !shows_delivery;

/** In the order in which an event passes them: indexes, then alerts, then people. Like ones stay as they are listed. */
function stagesIn(alerts: AlertTrace[]): AlertTrace[] {
  const place = (trace: AlertTrace): number => (isIndex(trace) ? 0 : trace.shows_delivery ? 2 : 1);
  return alerts.toSorted((a, b) => place(a) - place(b));
}

const SHIPPER = 'Check that the event is logged, and that the log shipper runs, reads that log and does not drop it.';
const RULE = 'Check that the rule fits the wording and the count of these events, and that its alert keeps any {code}.';
const ROUTE = 'Check the route and the receiver, and that the alert and its notice keep any {code}.';

export interface Loss {
  what: string;
  fixes: string[];
  /** No rule can be blamed. */
  isBeforeIndex: boolean;
}

/** Where an event got no further. Undefined if it reached the last stage, or is no event. */
export function lossOf({ alerts }: Timeline, rules: Rules): Loss | undefined {
  const stages = stagesIn(alerts);
  const reached = stages.findLastIndex(({ seen_at, dismissed }) => seen_at !== null || dismissed.length > 0);
  const [last, next] = [stages[reached], stages[reached + 1]];
  if (!sendsEvents(rules) || !next) return undefined;
  if (!last) {
    const what = `The event was sent, and was lost before the first stage, ${next.source}.`;
    const fixes = [SHIPPER, ...(isIndex(next) ? [] : [RULE]), ...(next.shows_delivery ? [ROUTE] : [])];
    return { what, fixes, isBeforeIndex: isIndex(next) };
  }
  const what = `The event reached ${last.source}, and was lost before ${next.source}.`;
  const fixes = [...(isIndex(last) ? [RULE] : []), ...(next.shows_delivery || !isIndex(last) ? [ROUTE] : [])];
  return { what, fixes, isBeforeIndex: false };
}

export const drill = {
  keys: () => ({}),
  rules: ({ drill: type, skips_rule = false, service_probe_type }) =>
    type ? { drill: { type, skips_rule, watches_service: service_probe_type !== 'none' } } : {},
  isMade: (rules) => rules.drill !== undefined,

  async sample(run, { isOver }, onNews) {
    const [steps, plan] = [run.outside.drill, run.state.drillPlan];
    if (!steps || !plan) return;
    await poll(run, {
      read: () => steps.hazard(plan),
      everySeconds: () => CHECK_EVERY_SECONDS,
      isOver,
      onRead: async ({ value: detail }) => {
        if (detail) await run.stop({ reason: 'interrupted', detail }, 'failsafe');
        onNews();
        return detail !== undefined;
      },
    });
  },

  rows: [],
  /** The SLA runs from the first event, and a rule may need the last. */
  voids({ timeline, window, rules }) {
    const deadline = window.faultAt + rules.alert_sla_seconds * 1000;
    const isMissed = timeline.alerts.some(({ seen_at }) => (seen_at ?? Infinity) > deadline);
    const sentence =
      'The events were still being sent when the SLA ran out. Raise alert_sla_seconds, or lower count or interval_seconds.';
    return sendsEvents(rules) && isMissed && window.sureAt > deadline ? [abort('timeout', sentence)] : [];
  },
  notes({ timeline, rules, hasPassed }) {
    const { route, causes = [] } = timeline.drill ?? {};
    const told = route?.ways.flatMap(({ integrations }) => integrations).length ?? 0;
    if (!hasPassed) return [];
    return [
      rules.drill?.skips_rule === true && 'This was a drill: it proves the route, and no rule that takes it.',
      sendsEvents(rules) &&
        timeline.alerts.every(isIndex) &&
        'An index may hold only the event itself, so this does not show that a rule fired.',
      told > 1 && `It went to ${plural(told, 'integration')}, and proves only those that its sources stand behind.`,
      ...causes.map(({ what }) => what),
    ];
  },
  facts({ drill: type = '', timeline }) {
    const ways = timeline.drill?.route?.ways.filter(({ integrations }) => integrations.length > 0) ?? [];
    const to = ways.map(({ receiver, integrations }) => `${receiver} (${integrations.join(', ')})`).join(' and ');
    return [['Drill', to ? `${type}, routed to ${to}` : type]];
  },
} satisfies Claim;
