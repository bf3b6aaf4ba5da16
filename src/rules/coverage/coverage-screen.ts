// This module draws the screen of `smith coverage`, and holds the words that the report shares with it.

import { type Cell, mark, paint, screen, table, wrap } from '../../platform/screen.js';
import { groupBy } from '../../shared/group.js';
import { dayOf, oneLine, plural, someOf } from '../../shared/text.js';
import { isBroken } from '../scan/result.js';
import { faultFlags } from '../test-advice.js';
import type { Coverage, CoveredRule, RuleStanding } from './coverage.js';

export const RULE_MEANINGS: Record<RuleStanding, string> = {
  proven: 'proven by a PASS that stands',
  failed: 'missed its SLA when last tried',
  stale: 'changed since its PASS, or due again',
  never: 'never proven',
};

function provenWords({ proven, total, percent, unreadable }: Coverage): string {
  const count = `${proven} of ${plural(total, 'alert rule')}`;
  const verb = proven === 1 || total === 1 ? 'is' : 'are';
  if (unreadable.length > 0) {
    return `The coverage of alert rules is not known${total > 0 ? `: ${count} that could be read ${verb} proven` : ''}.`;
  }
  return total === 0 ? 'Prometheus has no alert rule to count.' : `${count} ${verb} proven (${percent}%).`;
}

function stageWords({ total, seen, received, seen_and_received, rules }: Coverage): string {
  if (total === 0) return '';
  const broken = rules.filter(isBroken).length;
  const drilled = rules.filter(({ drills }) => drills.length > 0).length;
  const asides = [
    ...(drilled > 0 ? [`${drilled} by a drill of the route`] : []),
    ...(seen_and_received < Math.min(seen, received) ? [`${seen_and_received} did both`] : []),
  ].join('; ');
  const ofBroken = broken > 0 ? ` ${broken} cannot fire or would reach nobody.` : '';
  return `${seen} fired in a test, and ${received} reached a receiver${asides && ` (${asides})`}.${ofBroken}`;
}

/** The share that is proven, and then the two stages apart. */
export const coverageLines = (coverage: Coverage): [headline: string, stages: string] => [
  provenWords(coverage),
  stageWords(coverage),
];

export const unreadableWords = ({ server, reason }: Coverage['unreadable'][number]): string =>
  `The ${server.startsWith('the Alertmanager') ? 'routes' : 'rules'} of ${server} could not be read: it ${reason}.`;

export const RULE_HEADINGS = ['Rule', 'Standing', 'Firing', 'Delivery', 'Severity', 'Group', 'Targets', 'Last proven'];

/** The server is named only where there are several. */
export function ruleRows({ rules }: Coverage): { rule: CoveredRule; cells: string[] }[] {
  const hasSeveral = rules.some(({ server }) => server !== rules[0]?.server);
  return rules.map((rule) => {
    const { name, standing, firing, delivery, severity, group, server, targets, drills, last_proven_at } = rule;
    const where = hasSeveral ? `${group}, in ${server}` : group;
    const provenOn = last_proven_at ? dayOf(last_proven_at) : '';
    const arrival = drills.length > 0 ? `${delivery} (drill)` : delivery;
    const by = [...targets, ...(drills.length > 2 ? [plural(drills.length, 'drill')] : drills)].join(', ');
    return { rule, cells: [name, standing, firing, arrival, severity ?? '', where, by, provenOn] };
  });
}

const MAX_NAMED = 3;

/** Each cause once, since one edit of a route can make many rules stale. */
export function staleCauses({ rules }: Coverage): string[] {
  const stale = rules.filter(({ cause }) => cause !== null);
  return [...groupBy(stale, ({ cause }) => cause ?? '')].map(([cause, alike]) => {
    const names = alike.map(({ name }) => name);
    return `Stale: ${someOf(names, MAX_NAMED)}. ${cause}`;
  });
}

const MAX_SUGGESTED = 3;
const COLOURS: Partial<Record<string, (text: string) => string>> = {
  proven: paint.green,
  seen: paint.green,
  received: paint.green,
  acknowledged: paint.green,
  failed: paint.red,
  impossible: paint.red,
  blocked: paint.red,
  stale: paint.yellow,
  doubtful: paint.yellow,
};

/** The line is there to be pasted, so a name must stay one word in a shell. */
const quoted = (word: string): string =>
  /^[\w.:=-]+$/.test(word) ? word : `'${oneLine(word).replaceAll("'", "'\\''")}'`;

function enrollLine(rule: CoveredRule, all: CoveredRule[]): string {
  const hasNamesake = all.some((other) => other.name === rule.name && other.severity !== rule.severity);
  const severity = hasNamesake ? rule.severity : null;
  const words = `${rule.name} ${severity ?? ''}`.replace(/([a-z\d])([A-Z])/g, '$1 $2').toLowerCase();
  const id = (words.match(/[a-z\d]+/g) ?? []).join('-').slice(0, 49);
  return [
    `smith enroll ${id.length > 1 ? id : 'ID'} --rule ${quoted(rule.name)}`,
    ...(severity ? [`--label ${quoted(`severity=${severity}`)}`] : []),
    '--prometheus URL --alertmanager URL --service URL --owner TEAM',
    faultFlags(rule.advice),
    ...(rule.advice.long_run ? [`   # ${rule.advice.long_run}`] : []),
  ].join(' ');
}

function nextSteps({ rules, received }: Coverage): string[] {
  // No run can prove a rule that is broken.
  const unproven = rules.filter((rule) => rule.standing !== 'proven' && !isBroken(rule));
  // Only a target that missed can answer its miss.
  const toRun = new Set(unproven.flatMap(({ targets, failed_by }) => (failed_by.length > 0 ? failed_by : targets)));
  const toEnroll = unproven.filter(({ targets }) => targets.length === 0).slice(0, MAX_SUGGESTED);
  const steps = [
    ...(rules.some(isBroken) ? ['smith scan    # says what is broken, and how to mend it'] : []),
    ...(received === 0 && rules.some(({ delivery }) => delivery === 'routed')
      ? ['smith enroll --drills --prometheus URL    # tests the routes, with no fault']
      : []),
    ...[...toRun].slice(0, MAX_SUGGESTED).map((target) => `smith run ${oneLine(target)}`),
    ...toEnroll.map((rule) => enrollLine(rule, rules)),
  ];
  return steps.length > 0 ? [paint.bold('Next'), ...steps.map((step) => `  ${step}`)] : [];
}

/** `shortfalls` are sentences on the minimums that were asked for and missed. */
export function renderCoverage(coverage: Coverage, shortfalls: string[]): string {
  const { ignored, unreadable } = coverage;
  const [headline, stages] = coverageLines(coverage);
  const rows = ruleRows(coverage).map(({ cells }) =>
    cells.map((text, column): Cell =>
      column >= 1 && column <= 3 ? { text, colour: COLOURS[text.split(' ')[0] ?? ''] ?? String } : text,
    ),
  );
  const headings = RULE_HEADINGS.map((heading) => heading.toUpperCase());
  return screen(
    'Coverage',
    rows.length > 0 ? table(headings, rows) : [],
    staleCauses(coverage).map((cause) => wrap(cause, 2)),
    ignored.length > 0
      ? [
          `Left out by config.yaml: ${plural(ignored.length, 'rule')}`,
          ...ignored.map(({ name, reason }) => `  ${wrap(`${name}: ${reason}`, 4)}`),
        ]
      : [],
    [
      paint.bold(headline),
      ...(stages ? [stages] : []),
      ...(unreadable.length > 0 ? unreadable.map(unreadableWords) : shortfalls).map(
        (trouble) => `${mark(false)} ${wrap(trouble, 4)}`,
      ),
    ],
    nextSteps(coverage),
  );
}

export const renderNoServers = (): string =>
  screen('Coverage', [
    wrap('No target has a Prometheus probe. Name a server with "smith coverage --prometheus URL".', 0),
  ]);
