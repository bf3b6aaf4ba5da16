// This module plans a posted alert against an Alertmanager's configuration, as a pure function. A plan that it accepts
// can inhibit no real alert and share a group with none, whatever fires, and takes the routes that its labels ask for.

import type { Configuration, Fork, Inhibition } from '../sources/alertmanager/configuration.js';
import { type Condition, conditionOf, type Maybe } from '../sources/alertmanager/labels.js';
import type { Labels } from '../sources/alertmanager/route-matchers.js';
import { shownName } from '../sources/safe-names.js';

export const CODE_LABEL = 'smith_drill';
export const NAME = 'SmithDrill';
/** Each label that is tried can open another hazard. */
const MOST_TRIES = 1000;

/** What no real alert and no other run has. */
export interface Fresh {
  code: string;
  mark: string;
  /** Its SLA says how long it can wait behind an earlier drill. */
  target?: { alert_sla_seconds: number };
}

/** For a plan that will not be sent. */
const ANY_RUN: Fresh = { code: 'BCDF3467', mark: '0123456789ab' };

export type AlertPlan = { labels: Labels; routes: Fork[]; refusal?: undefined } | { refusal: string };

export const holds = (condition: Condition, labels: Labels): Maybe =>
  condition.fits({ labels, unknown: [], isOpen: false });

export const labelIn = (labels: Labels, name: string): string =>
  Object.hasOwn(labels, name) ? (labels[name] ?? '') : '';

export const isFresh = (value: string, { code, mark }: Fresh): boolean => value === code || value.endsWith(mark);

interface Hazard {
  refusal: string;
  /** The labels to which a fresh value might put an end to it. */
  remedies: string[];
  isThere(labels: Labels): boolean;
  /** It only costs time that the drill has, so it is no reason to change the drill's name. */
  isBearable?: boolean;
}

/** A group that an earlier drill left open holds this one back for `group_interval`, so it is best this run's alone. */
const sharing = ({ route: { groupBy, groupInterval, receiver } }: Fork, fresh: Fresh): Hazard => ({
  refusal:
    `On the route to ${shownName(receiver)}, the drill could share a group with another alert, and so delay a real ` +
    `notice. Add ${CODE_LABEL} to that route's group_by: real alerts lack the label, so they stay grouped as they are.`,
  remedies: groupBy,
  isThere: (labels) => !groupBy.some((name) => name === '...' || isFresh(labelIn(labels, name), fresh)),
  isBearable: groupInterval.seconds <= (fresh.target?.alert_sla_seconds ?? 0) / 2,
});

function inhibiting({ source, target, equal }: Inhibition, number: number, fresh: Fresh): Hazard {
  // An inhibited alert has the drill's value in each label of `equal`, so one value that it cannot have is enough.
  const isNobodys = (labels: Labels, name: string): boolean => {
    const value = labelIn(labels, name);
    const asked = conditionOf(target.matchers?.filter((matcher) => matcher.name === name) ?? []);
    return isFresh(value, fresh) || (name === 'alertname' && value === NAME) || holds(asked, labels) === false;
  };
  return {
    refusal: `By inhibit rule ${number}, the drill could inhibit a real alert. Add ${CODE_LABEL}="" to that rule's source_matchers.`,
    remedies: [...equal, ...(source.matchers ?? []).map(({ name }) => name)],
    isThere: (labels) => holds(source, labels) !== false && !equal.some((name) => isNobodys(labels, name)),
  };
}

/** `given` are the labels of the registry. Smith changes none of them, and adds only what safety needs. */
export function planAlert(given: Labels, configuration: Configuration | undefined, fresh = ANY_RUN): AlertPlan {
  const asked = { alertname: NAME, ...given };
  const taken = configuration?.routing.routesFor(asked);
  if (!configuration || !taken) {
    const why = configuration ? 'A matcher on its way is beyond Smith' : 'Alertmanager does not show its configuration';
    const fix = configuration ? 'Write its pattern more plainly' : 'Let Smith read /api/v2/status';
    return { refusal: `${why}, so the drill cannot be shown to be harmless. ${fix}.` };
  }
  const routes = taken.flatMap((route) => configuration.forks.filter((fork) => fork.route === route));
  if (!taken.some(({ hasIntegration }) => hasIntegration)) {
    const receivers = [...new Set(taken.map(({ receiver }) => shownName(receiver)))].join(' and ');
    return {
      refusal: `The drill's labels route to ${receivers}, which tells nobody. Give it the labels of a real alert, or mend the route.`,
    };
  }

  const keepsRoutes = (labels: Labels): boolean => {
    const now = configuration.routing.routesFor(labels);
    return now?.length === taken.length && now.every((route, index) => route === taken[index]);
  };
  const coded = { ...asked, [CODE_LABEL]: fresh.code };
  if (!keepsRoutes(coded))
    return {
      refusal: `A route sets alerts with the label ${CODE_LABEL} apart, so the drill would not go where a real alert does. Remove that matcher.`,
    };

  const hazards = [
    ...configuration.inhibitions.map((inhibition, index) => inhibiting(inhibition, index + 1, fresh)),
    ...routes.map((fork) => sharing(fork, fresh)),
  ];
  let tries = 0;
  /** The safe labels, or else a hazard that nothing put an end to. */
  function settle(labels: Labels, left: Hazard[]): { labels: Labels } | Hazard {
    const hazard = left.find((each) => each.isThere(labels));
    if (!hazard) return { labels };
    const added = hazard.remedies.filter((name) => !Object.hasOwn(labels, name));
    // The name is what people know a drill by, so it is touched last.
    const renamed = hazard.remedies.includes('alertname') && labels.alertname === NAME;
    const options = [
      ...added.map((name) => ({ ...labels, [name]: `smith-drill-${fresh.mark}` })),
      ...(renamed && !hazard.isBearable ? [{ ...labels, alertname: `${NAME}_${fresh.mark}` }] : []),
    ];
    let standing = hazard;
    for (const option of options) {
      if (tries++ >= MOST_TRIES || hazard.isThere(option) || !keepsRoutes(option)) continue;
      const settled = settle(option, left);
      if ('labels' in settled) return settled;
      standing = settled;
    }
    // Under its own name, it can share a group only with other drills.
    return renamed && hazard.isBearable
      ? settle(
          labels,
          left.filter((each) => each !== hazard),
        )
      : standing;
  }
  const settled = settle(coded, hazards);
  return 'labels' in settled ? { labels: settled.labels, routes } : { refusal: settled.refusal };
}
