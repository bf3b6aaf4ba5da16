// This module foresees a target's alert for `smith doctor`: whether its rule exists, what a scan finds wrong with it,
// and how early and how late the settings let it arrive.

import { distance } from 'fastest-levenshtein';
import type { Block, PathSettings } from '../evidence/alert-path-schema.js';
import { unknownFrom } from '../platform/http/failure.js';
import { kindOf } from '../rules/engines/engine-kinds.js';
import type { Rule } from '../rules/engines/engine.js';
import { forecast, settingsAsWritten } from '../rules/path/forecast.js';
import {
  conflictingLabels,
  fixedLabels,
  likelyRules,
  readServer,
  routeOf,
  routingOf,
  type RuleServer,
  ruleSourceOf,
  scanRules,
  settingsOf,
  statedName,
} from '../rules/path/target-rules.js';
import type { ScanScope } from '../rules/scan/scan.js';
import { alertmanagerOf } from '../rules/servers.js';
import type { Target } from '../shared/target.js';
import { seconds, WOULD_FAIL } from '../shared/text.js';
import { openSources } from '../sources/open-sources.js';
import { nearestName, shownName } from '../sources/safe-names.js';
import { type CheckResult, misconfigured, ok, remark, warn } from './check.js';

interface Foreseen extends CheckResult {
  figures: { earliest_s: number; latest_s: number; sla_s: number };
}

const BLOCKS: Partial<Record<Block['by'], string>> = {
  unrouted: 'tells nobody, since its receiver has no integration',
  misrouted: 'leads to another receiver than this target names',
  muted: 'is muted now',
};

/** The scan's words for what `BLOCKS` says of the target's own route. */
const OF_ROUTE = ['routed_to_nobody', 'muted'];

function noRule(target: Target, { rules, title }: RuleServer): CheckResult {
  const name = statedName(target, rules);
  if (name === undefined) return ok("Not foreseen. Put the rule's name in the alert source's match, and it will be.");
  const meant = nearestName(name, rules);
  const missing = `${title} has no rule named ${shownName(name)}.${meant ? ` Did you mean ${meant}?` : ''}`;
  return target.rule_source
    ? remark(`${missing} ${WOULD_FAIL}`)
    : warn(`The probe's ${missing} Unless another server has it, a run would FAIL. Name that one in rule_source.`);
}

/** Its words, numbers and operators, without the matchers and the join by which `enroll` narrows a copy. */
const termsOf = (expression: string): string[] =>
  expression
    .replace(/ and on \([^)]*\) label_replace\(.*/s, '')
    .replace(/"(?:[^"\\]|\\.)*"|'[^']*'/g, '')
    .replace(/\{[^}]*\}/g, '')
    .match(/[\w:.]+|[<>=!]+|[-+*/%^]/g) ?? [];

/** Where a probe that reads as a copy of the rule's expression no longer is one. `isFlawed` rules out a mere likeness. */
function driftOf({ probe }: Target, rule: Rule, isFlawed: boolean): string | undefined {
  if (typeof probe !== 'object' || typeof probe.down_when !== 'string') return undefined;
  const [copy, original] = [probe.down_when, rule.expression];
  const [ours, theirs] = [termsOf(copy), termsOf(original)];
  const pairs = ours
    .map((term, at) => [term, theirs[at] ?? ''] as const)
    .filter(([a, b]) => a !== b && Number(a) !== Number(b));
  const isEdit = ([a, b]: (typeof pairs)[number]): boolean => isFlawed || !/^[a-z_]/i.test(a) || distance(a, b) <= 2;
  if (ours.length !== theirs.length || !pairs.every(isEdit)) return undefined;
  // A label's value may be an address, so only its name is shown.
  const labels = [...original.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)]
    .filter(([, name = '', value]) => copy.includes(`${name}="`) && !copy.includes(`${name}="${value}"`))
    .map(([, name]) => `they match other values of ${name}`);
  const [difference] = [...pairs.map(([a, b]) => `the probe has ${a} where the rule has ${b}`), ...labels];
  return (
    difference &&
    `The probe and ${shownName(rule.name)} have drifted apart: ${difference}. If the probe is meant as a copy, mend the one that is wrong.`
  );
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
      `${isLate ? WOULD_FAIL : 'A run can FAIL by chance.'} Shorten those, or raise alert_sla_seconds to ${Math.ceil(latest_s)}.`,
  ];
  return {
    ...(mayBeLate ? remark : ok)(sentences.filter(Boolean).join(' ')),
    figures: { earliest_s, latest_s, sla_s },
  };
}

async function foresee(
  target: Target,
  server: RuleServer,
  scope: Pick<ScanScope, 'home' | 'ignore'>,
): Promise<CheckResult[]> {
  const [rule, ...others] = likelyRules(target, server);
  if (!rule) return [noRule(target, server)];
  const name = shownName(rule.name);
  const differing = conflictingLabels(target, server.sent(fixedLabels(rule))).join(', ');
  if (differing) return [remark(`${name} sets ${differing} to another value than this target matches. ${WOULD_FAIL}`)];

  const [scan, routing] = await Promise.all([
    scanRules([rule], { source: server.source, alertmanager: alertmanagerOf(target) }, scope),
    routingOf(target, scope.home),
  ]);
  const found = scan.of(rule);
  // The scan speaks of all the rule's alerts. The target's own route is closed only if it is so for each that fits it.
  const routes = (found?.alerts.sets.map(({ labels }) => labels) ?? [fixedLabels(rule)])
    .map(server.sent)
    .filter((labels) => conflictingLabels(target, labels).length === 0)
    .flatMap((labels) => routeOf(target, routing, labels, Date.now()) ?? []);
  const taken = routes.find(({ block }) => !block) ?? routes[0];
  const flaws = found?.flaws.filter(({ code }) => !taken || !OF_ROUTE.includes(code)) ?? [];
  const drift = driftOf(
    target,
    rule,
    flaws.some(({ stage }) => stage === 'firing'),
  );
  const results = [
    ...flaws.map(({ weight, stage, message }) =>
      weight === 'broken'
        ? misconfigured(`${name} ${stage === 'firing' ? 'cannot fire' : 'reaches nobody'}. ${message}`)
        : warn(`${name} may not ${stage === 'firing' ? 'fire' : 'reach anybody'}. ${message}`),
    ),
    ...(taken?.block
      ? [remark(`The route of ${name} ${BLOCKS[taken.block.by]} (${taken.block.setting}). ${WOULD_FAIL}`)]
      : []),
    ...(drift ? [warn(drift)] : []),
    ...(found ? [] : [warn(`${name} could not be scanned. "smith scan" says why.`)]),
    ...(others.length > 0
      ? [
          warn(
            `${others.length + 1} rules could raise this alert, and the forecast is of the first. Add a label to match.`,
          ),
        ]
      : []),
  ];
  if (results.some(({ result }) => result === 'misconfigured')) return results;
  return [arrival(target, scope.home, rule, settingsOf(rule, found, taken?.route)), ...results];
}

/** Nothing where the target names no server of rules. Of `ignore`, only the entries for one code apply. */
export async function checkForecast(
  target: Target,
  home: string,
  ignore: ScanScope['ignore'] = [],
): Promise<CheckResult[]> {
  const source = ruleSourceOf(target);
  if (!source) return [];
  try {
    return await foresee(target, await readServer(source, home), { home, ignore: ignore.filter(({ code }) => code) });
  } catch (error) {
    return [warn(`Not foreseen: asked for its rules, ${kindOf(source).title} ${unknownFrom(error).detail}.`)];
  }
}
