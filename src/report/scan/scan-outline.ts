// This module sorts and words a scan's rules as the screen and the page show them, and writes them as JUnit.

import type { TestCase } from '../../claims/claim.js';
import { severityRank } from '../../rules/coverage/coverage.js';
import type { Way } from '../../rules/delivery/deliver.js';
import {
  type IgnoredEntry,
  isBroken,
  type Problem,
  type ScannedRule,
  type ScanResult,
} from '../../rules/scan/result.js';
import { groupBy } from '../../shared/group.js';
import { plural } from '../../shared/text.js';
import { junitXml } from '../junit.js';

/** Worst first. */
export const HEALTHS = ['broken', 'doubtful', 'unknown', 'sound'] as const;
export type Health = (typeof HEALTHS)[number];

export interface Told {
  receiver: string;
  integrations: string[];
  rules: number;
}

export interface Outline extends Omit<ScanResult, 'rules'> {
  headline: string;
  total: number;
  /** Each by severity. */
  rules: Record<Health, ScannedRule[]>;
  /** Who would hear of the rules that are not broken, the busiest first. */
  told: Told[];
  /** How many rules of no weight are kept from everybody. */
  untold: number;
}

export function healthOf({ firing, delivery }: ScannedRule): Health {
  if (isBroken({ firing, delivery })) return 'broken';
  return (['doubtful', 'unknown'] as const).find((state) => firing === state || delivery === state) ?? 'sound';
}

/** Whether the rule makes the scan exit 3. */
export const fails = (rule: ScannedRule, isStrict: boolean): boolean =>
  healthOf(rule) === 'broken' || (isStrict && healthOf(rule) === 'doubtful');

function headlineOf({ broken, doubtful, unknown }: Outline['rules'], total: number, unreadable: number): string {
  if (total === 0) return unreadable > 0 ? 'No rule could be read.' : 'There is no alerting rule to scan.';
  const ofAll = `of ${plural(total, 'alerting rule')}`;
  const rest = [
    ...(doubtful.length > 0 ? [`${doubtful.length} ${doubtful.length === 1 ? 'is' : 'are'} in doubt`] : []),
    ...(unknown.length > 0 ? [`${unknown.length} could not be fully checked`] : []),
  ].join(' and ');
  if (broken.length > 0) return `${broken.length} ${ofAll} cannot fire or would reach nobody${rest && `; ${rest}`}.`;
  if (rest && total === 1) return `The one alerting rule ${rest.replace('1 ', '')}.`;
  if (rest) return `None ${ofAll} is surely broken, but ${rest}.`;
  return `Nothing is wrong with ${total === 1 ? 'the one alerting rule' : `the ${total} alerting rules`}${unreadable > 0 ? ' that could be read' : ''}.`;
}

export function outlineOf({ rules, ignored, unreadable }: ScanResult, waysOf: (rule: ScannedRule) => Way[]): Outline {
  const sorted = rules.toSorted((a, b) => severityRank(a.severity) - severityRank(b.severity));
  const having = (health: Health): ScannedRule[] => sorted.filter((rule) => healthOf(rule) === health);
  const byHealth = {
    broken: having('broken'),
    doubtful: having('doubtful'),
    unknown: having('unknown'),
    sound: having('sound'),
  };
  const sending = (rule: ScannedRule): Way[] => waysOf(rule).filter(({ integrations }) => integrations.length > 0);
  const heard = rules
    .filter((rule) => healthOf(rule) !== 'broken')
    .flatMap((rule) => sending(rule).map((way) => ({ rule, way })));
  const told = [...groupBy(heard, ({ way }) => way.receiver)].map(([receiver, ways]) => ({
    receiver,
    integrations: [...new Set(ways.flatMap(({ way }) => way.integrations))],
    rules: new Set(ways.map(({ rule }) => rule)).size,
  }));
  return {
    headline: headlineOf(byHealth, rules.length, unreadable.length),
    total: rules.length,
    rules: byHealth,
    told: told.sort((a, b) => b.rules - a.rules || a.receiver.localeCompare(b.receiver)),
    untold: rules.filter(
      (rule) => healthOf(rule) !== 'broken' && rule.delivery === 'routed' && sending(rule).length === 0,
    ).length,
    ignored,
    unreadable,
  };
}

export const HEALTH_WORDS: Record<Health, { name: string; meaning: string }> = {
  broken: { name: 'Broken', meaning: 'cannot fire, or would reach nobody' },
  doubtful: { name: 'In doubt', meaning: 'may miss, or not be heard' },
  unknown: { name: 'Not fully checked', meaning: 'the servers do not show enough' },
  sound: { name: 'Sound', meaning: 'nothing was found in their way' },
};

/** What is wrong with a rule, in a few words. */
export function verdictOf({ firing, delivery }: ScannedRule): string {
  const ofFiring = { impossible: 'cannot fire', doubtful: 'may not fire', unknown: 'firing unknown', possible: '' };
  const ofDelivery = {
    blocked: 'reaches nobody',
    doubtful: 'may reach nobody',
    unknown: firing === 'impossible' ? '' : 'delivery unknown',
    routed: '',
  };
  return [ofFiring[firing], ofDelivery[delivery]].filter(Boolean).join(', ');
}

export interface Cause {
  problem: Problem;
  rules: ScannedRule[];
}

/** From this many rules on, a problem that they share is told once. */
const MIN_SHARED = 4;

/** One forgotten silence is one thing to mend, however many rules it covers. `own` has the rules with more to say. */
export function causesIn(rules: ScannedRule[]): { shared: Cause[]; own: { rule: ScannedRule; problems: Problem[] }[] } {
  // A rule that cannot fire has no series to take labels from, which is no second thing to mend.
  const problemsOf = ({ problems, firing }: ScannedRule): Problem[] =>
    problems.filter(({ code }) => firing !== 'impossible' || code !== 'labels_unknown');
  const all = rules.flatMap((rule) => problemsOf(rule).map((problem) => ({ rule, problem })));
  const alike = [...groupBy(all, ({ problem }) => problemText(problem)).values()].filter(
    ({ length }) => length >= MIN_SHARED,
  );
  const told = new Set(alike.flat().map(({ problem }) => problemText(problem)));
  return {
    shared: alike.flatMap((same) => (same[0] ? { problem: same[0].problem, rules: same.map(({ rule }) => rule) } : [])),
    own: rules
      .map((rule) => ({ rule, problems: problemsOf(rule).filter((problem) => !told.has(problemText(problem))) }))
      .filter(({ problems }) => problems.length > 0),
  };
}

export const placeOf = ({ file, line }: Problem): string | undefined => file && (line ? `${file}:${line}` : file);

export const problemText = (problem: Problem): string =>
  [problem.file && `${placeOf(problem)}:`, problem.message, `[${problem.code}]`].filter(Boolean).join(' ');

export const ignoredText = ({ name, code, reason }: IgnoredEntry): string =>
  `${name}${code ? ` (only ${code})` : ''}: ${reason}`;

export const unreadableText = ({ server, reason }: ScanResult['unreadable'][number]): string =>
  `${server.replace(/^./, (first) => first.toUpperCase())} ${reason}.`;

export const UNTOLD = 'nobody, on purpose';

function caseOf(rule: ScannedRule, isStrict: boolean): TestCase {
  const health = healthOf(rule);
  const name = rule.severity ? `${rule.name} (${rule.severity})` : rule.name;
  const message = rule.problems.map(problemText).join(' ');
  const output = rule.receivers.length > 0 ? `Receivers: ${rule.receivers.join(', ')}` : undefined;
  if (health === 'sound') return { name, output };
  const type = rule.problems.find(({ weight }) => weight === health)?.code ?? health;
  return { name, output, result: { tag: fails(rule, isStrict) ? 'failure' : 'skipped', type, message } };
}

export function scanJunit({ rules, unreadable }: Outline, isStrict: boolean): string {
  const groups = [...groupBy(Object.values(rules).flat(), ({ group }) => group)];
  const unread = unreadable.map((entry): TestCase => ({
    name: entry.server,
    result: { tag: 'error', type: 'unreadable', message: unreadableText(entry) },
  }));
  return junitXml([
    ...(unread.length > 0 ? [{ name: 'smith.scan', cases: unread }] : []),
    ...groups.map(([group, members]) => ({
      name: `smith.scan.${group}`,
      cases: members.map((rule) => caseOf(rule, isStrict)),
    })),
  ]);
}
