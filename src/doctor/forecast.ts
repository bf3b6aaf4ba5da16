// This module foresees a target's alert for `smith doctor`: whether its rule exists, whether its route tells anybody,
// and how early and how late the settings let it arrive.

import { openHistory, without } from '../adapters/alerting/history.js';
import { nearestName, shownName } from '../adapters/alerting/names.js';
import { routeOf, type TakenRoute } from '../adapters/alerting/route.js';
import { fixedLabels, type Labels, readRules, type Rule } from '../adapters/alerting/rules.js';
import { readExternalLabels, readScrapeTimes } from '../adapters/alerting/scrapes.js';
import { alertmanagerOf, prometheusIn } from '../adapters/alerting/servers.js';
import { conflictingLabels, hearsPrometheus, likelyRules, statedName } from '../adapters/alerting/wanted.js';
import { type Api, openApi } from '../adapters/http/api.js';
import { readRouting } from '../adapters/sources/alertmanager-api.js';
import { openSources } from '../adapters/sources/index.js';
import { selectorsIn } from '../adapters/sources/promql.js';
import { unknownFrom } from '../adapters/sources/unreadable.js';
import { forecast, settingsAsWritten } from '../domain/alert-path/forecast.js';
import type { Block, PathSettings } from '../domain/alert-path/path.js';
import type { Target } from '../domain/target.js';
import { seconds } from '../domain/text.js';
import { ok, warn, type CheckResult } from './check.js';

interface Foreseen extends CheckResult {
  figures: { earliest_s: number; latest_s: number; sla_s: number };
}

const FAILS = 'A run would FAIL.';
const BLOCKS: Partial<Record<Block['by'], string>> = {
  unrouted: 'tells nobody, since its receiver has no integration',
  misrouted: 'leads to another receiver than this target names',
  muted: 'is muted now',
};

function noRule(target: Target, rules: Rule[]): CheckResult {
  const name = statedName(target, rules);
  if (name === undefined) return ok("Not foreseen. Put the rule's name in the alert source's match, and it will be.");
  const meant = nearestName(name, rules);
  const hint = meant ? ` Did you mean ${meant}?` : '';
  return warn(
    `The probe's Prometheus has no rule named ${shownName(name)}.${hint} Unless another server has it, a run would FAIL.`,
  );
}

/** An alert may keep the labels of its series, and a route may turn on them. */
async function seriesLabels(api: Api, target: Target, rule: Rule): Promise<Labels> {
  const [selector] = selectorsIn(rule.expression);
  const series = selector ? await (await openHistory(api)).at(selector, Date.now()) : [];
  return without(
    series.find((labels) => conflictingLabels(target, labels).length === 0) ?? {},
    ...Object.keys(rule.labels),
  );
}

/** A route is called closed only if it is so both with the series' labels and without. */
async function foreseeRoute(
  api: Api,
  target: Target,
  home: string,
  rule: Rule,
  external: Labels,
): Promise<TakenRoute | undefined> {
  const spec = alertmanagerOf(target);
  const routing = spec && (await readRouting(await openApi(spec, home)));
  if (!routing) return undefined;
  const taken = [await seriesLabels(api, target, rule), {}].map((series) =>
    routeOf(routing, { ...external, ...series, ...fixedLabels(rule), ...spec.match }, spec.receiver, Date.now()),
  );
  return taken.find((route) => !route?.block) ?? taken[0];
}

function arrival(target: Target, home: string, rule: Rule, settings: PathSettings): Foreseen {
  const { alerts } = openSources(target, home);
  const isDelivered = alerts.some(({ showsDelivery }) => showsDelivery);
  const counted = isDelivered ? settings : { ...settings, group_wait_s: null };
  const { earliest_s, latest_s: sentBy } = forecast(counted);
  // An alert counts from when Smith reads it.
  const latest_s = sentBy + Math.max(...alerts.map(({ fastestPollSeconds }) => fastestPollSeconds));
  const sla_s = target.alert_sla_seconds;
  const unknown = [
    settings.scrape_s === null && 'the scrape interval',
    isDelivered && settings.group_wait_s === null && "Alertmanager's grouping",
    /\[\w+(:\w*)?\]/.test(rule.expression) && 'the window in its expression',
  ].filter((part) => part !== false);
  const [isLate, mayBeLate] = [earliest_s >= sla_s, latest_s > sla_s];
  const sentences = [
    `${shownName(rule.name)} should ${isDelivered ? 'be delivered' : 'arrive'} ${seconds(earliest_s)} to ${seconds(latest_s)} ` +
      `after the exporter sees the fault, against an SLA of ${seconds(sla_s)} (${settingsAsWritten(counted).join(', ')}).`,
    unknown.length > 0 && `That leaves out ${unknown.join(' and ')}.`,
    !isDelivered && settings.group_wait_s && `People hear of it ${seconds(settings.group_wait_s)} later (group_wait).`,
    mayBeLate &&
      `${isLate ? FAILS : 'A run can FAIL by chance.'} Shorten those, or raise alert_sla_seconds to ${Math.ceil(latest_s)}.`,
  ];
  return { ...(mayBeLate ? warn : ok)(sentences.filter(Boolean).join(' ')), figures: { earliest_s, latest_s, sla_s } };
}

async function foresee(api: Api, target: Target, home: string): Promise<CheckResult[]> {
  const [rules, external] = await Promise.all([readRules(api), readExternalLabels(api)]);
  const [rule, ...others] = likelyRules(target, rules, external);
  if (!rule) return [noRule(target, rules)];
  const name = shownName(rule.name);
  const differing = conflictingLabels(target, fixedLabels(rule)).join(', ');
  if (differing) return [warn(`${name} sets ${differing} to another value than this target matches. ${FAILS}`)];

  const [scrapes, taken] = await Promise.all([
    readScrapeTimes(api, rule.expression),
    // The alert source has a line of its own for an Alertmanager that does not answer.
    foreseeRoute(api, target, home, rule, external).catch(() => undefined),
  ]);
  const problems = [
    !rule.healthy && `The rule ${name} is unhealthy: Prometheus cannot evaluate it. ${FAILS}`,
    taken?.block && `The route of ${name} ${BLOCKS[taken.block.by]} (${taken.block.setting}). ${FAILS}`,
  ].filter((problem) => typeof problem === 'string');
  if (problems.length > 0) return problems.map(warn);
  const foreseen = arrival(target, home, rule, {
    ...scrapes,
    evaluation_s: rule.evaluationSeconds,
    for_s: rule.forSeconds,
    group_wait_s: taken?.route.groupWait.seconds ?? null,
    group_interval_s: taken?.route.groupInterval.seconds ?? null,
  });
  const several = `${others.length + 1} rules could raise this alert, and the forecast is of the first. Add a label to match.`;
  return others.length > 0 ? [foreseen, warn(several)] : [foreseen];
}

/** Nothing where the probe is not Prometheus, or no alert source hears from it. */
export async function checkForecast(target: Target, home: string): Promise<CheckResult[]> {
  const prometheus = prometheusIn(target.probe);
  if (!prometheus || !hearsPrometheus(target)) return [];
  try {
    return await foresee(await openApi(prometheus, home), target, home);
  } catch (error) {
    return [warn(`Not foreseen: asked for its rules, Prometheus ${unknownFrom(error).detail}.`)];
  }
}
