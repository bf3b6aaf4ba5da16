// This module finds the fewest drills that cover a server's rules, and writes each as an entry. Each is planned as a run
// would plan it, so Smith accepts it for as long as the routes stay as they are.

import { NAME, planAlert } from '../drills/alert-plan.js';
import { serverOf } from '../drills/kinds/alert.js';
import type { EndpointSettings } from '../platform/http/endpoint.js';
import { mark, paint, screen, table, wrap } from '../platform/screen.js';
import type { Line } from '../registry/append-entry.js';
import { type Course, coursesOf, covering, hashesOf } from '../rules/coverage/drilled-routes.js';
import type { Labels } from '../rules/engines/engine.js';
import type { ScannedRule } from '../rules/scan/result.js';
import type { Scan, ScannedServer } from '../rules/scan/scan.js';
import { drilledIn } from '../rules/servers.js';
import { SmithError } from '../shared/errors.js';
import { groupBy } from '../shared/group.js';
import type { Fields } from '../shared/json.js';
import { plural, someOf } from '../shared/text.js';
import type { Configuration, Fork } from '../sources/alertmanager/configuration.js';
import { firstLines, merged } from './enroll-request.js';
import type { RegistryFile } from './registry-file.js';

/** For a person to wake, read and answer. */
const ANSWER_SECONDS = 600;
/** Of the sets of labels that are tried for one course. */
const MOST_TRIES = 200;

interface Drill {
  id: string;
  ways: string[];
}

interface NewDrill extends Drill, Course {
  rules: string[];
}

/** The labels, and then the same with each value that the routes' own matchers spell out for one that is not known. */
function guessesAt({ routes, labels }: Course, { forks }: Configuration): Labels[] {
  const onTheWay = forks.filter(({ path }) => routes.some((end) => path.every((step, at) => end.path[at] === step)));
  const asked = onTheWay.flatMap(({ condition }) => condition.matchers ?? []);
  return asked
    .filter(({ name }) => !Object.hasOwn(labels, name))
    .reduce(
      (guesses, { name, value, isRegex, isEqual }) => {
        const spelt = isRegex
          ? value
              .replace(/\.[*+]/g, 'drill')
              .replace(/[\\^$()]/g, '')
              .split('|')
          : [value];
        const values = isEqual ? spelt : ['drill'];
        const filled = guesses.flatMap((guess) => values.map((each) => ({ ...guess, [name]: each })));
        return [...guesses, ...filled].slice(0, MOST_TRIES);
      },
      [labels],
    );
}

/** The fewest labels that take these routes safely, or else why there are none. */
function labelsFor(courses: Course[], configuration: Configuration): Labels | string {
  const wanted = hashesOf(courses[0]?.routes ?? [])
    .sort()
    .join();
  const takesThem = (labels: Labels): boolean => {
    const taken = configuration.routing.routesFor({ alertname: NAME, ...labels }) ?? [];
    return (
      hashesOf(configuration.forks.filter(({ route }) => taken.includes(route)))
        .sort()
        .join() === wanted
    );
  };
  const without = (labels: Labels, name: string): Labels =>
    Object.fromEntries(Object.entries(labels).filter(([other]) => other !== name));
  const refusals: string[] = [];
  for (const guess of courses.slice(0, MOST_TRIES).flatMap((course) => guessesAt(course, configuration))) {
    if (!takesThem(guess)) continue;
    // A label that the routes do not need can only make the drill more like a real alert.
    const fewest = Object.keys(guess).reduce(
      (kept, name) => (takesThem(without(kept, name)) ? without(kept, name) : kept),
      guess,
    );
    const { refusal } = planAlert(fewest, configuration);
    if (refusal === undefined) return fewest;
    refusals.push(refusal);
  }
  return refusals[0] ?? 'Smith found no labels that take just this route. Write its drill by hand.';
}

const receiversOf = (routes: Fork[]): string[] => [...new Set(routes.map(({ way }) => way.receiver))];

function freeId(routes: Fork[], taken: string[]): string {
  const words = `drill ${receiversOf(routes).join(' ')}`.toLowerCase().match(/[a-z\d]+/g) ?? [];
  const stem = words.join('-').slice(0, 44).replace(/-$/, '');
  let id = stem;
  for (let count = 2; taken.includes(id); count++) id = `${stem}-${count}`;
  return id;
}

/** Those that are in the registry already, enabled or not. */
async function enrolledDrills(
  { registry }: RegistryFile,
  alertmanagers: EndpointSettings[],
  configuration: Configuration,
  home: string,
): Promise<Drill[]> {
  const servers = await Promise.all(alertmanagers.map((spec) => serverOf(spec, home)));
  const drills: Drill[] = [];
  for (const target of registry.targets) {
    const spec = drilledIn(target);
    if (!spec || !servers.includes(await serverOf(spec, home).catch(() => ''))) continue;
    const plan = planAlert(spec.labels, configuration);
    if (plan.refusal === undefined) drills.push({ id: target.id, ways: hashesOf(plan.routes) });
  }
  return drills;
}

export interface DrillRequest {
  server: ScannedServer;
  owner: string | undefined;
  /** What `--key` sets, in every entry. */
  keys: Fields;
  home: string;
}

function entryFor(drill: NewDrill, alertmanager: EndpointSettings, request: DrillRequest, defaults: Fields): Line[] {
  const { id, routes, labels, rules } = drill;
  const { server, owner, keys } = request;
  const receivers = receiversOf(routes);
  const names = [...new Set(rules)].join(', ').match(/\S.{0,95}(?= |$)|\S+/g) ?? [];
  const assumed: Line[] = [
    { key: 'owner', value: labels.team ?? receivers[0], comment: 'Who must sign it off.' },
    { key: 'env', value: 'staging', comment: 'Say prod if these routes are those of production.' },
  ];
  // With no schedule, a person starts each run and another approves it.
  if (!['business_hours', 'schedule'].some((key) => key in defaults || key in keys))
    assumed.push({
      key: 'business_hours_only',
      value: false,
      comment: 'Remove this line to keep it to business hours.',
    });
  const lines: Line[] = [
    ...firstLines(id, owner),
    ...assumed.filter(({ key }) => !(key in defaults) && !(key === 'owner' && owner)),
    { key: 'system', value: 'paging' },
    { key: 'tags', value: ['drills'] },
    { key: 'hypothesis', value: `An alert that is routed to ${receivers.join(' and ')} reaches somebody.` },
    { key: 'blast_radius', value: 'low', comment: 'It pages people, so each run needs an approval.' },
    {
      key: 'drill',
      value: {
        type: 'alert',
        ...Object.fromEntries(Object.entries(alertmanager).filter(([, set]) => set !== undefined)),
        labels,
      },
      comment: [`It stands for the route of ${plural(rules.length, 'rule')}:`, ...names].join('\n'),
    },
    { key: 'rule_source', value: server.source, comment: 'Where coverage finds those rules.' },
    {
      key: 'alert_source',
      value: { type: 'person' },
      comment: 'A webhook, email or pagerduty source needs no answer.',
    },
    {
      key: 'alert_sla_seconds',
      value: Math.ceil(Math.max(...routes.map(({ route }) => route.groupWait.seconds))) + ANSWER_SECONDS,
      comment: 'group_wait, and ten minutes to answer.',
    },
  ];
  const withKey = (line: Line): Line =>
    line.key in keys ? { ...line, value: merged(line.value, keys[line.key]) } : line;
  const added = Object.keys(keys).filter((key) => !lines.some((line) => line.key === key));
  return [...lines.map(withKey), ...added.map((key) => ({ key, value: keys[key] }))];
}

export interface EnrolledDrills {
  /** The new ones. */
  drills: { target: string; receivers: string[]; rules: string[] }[];
  total: number;
  /** The rules for which the registry then has drills. */
  covered: number;
  /** The rules with a route that no safe drill can take. */
  unreachable: { receivers: string[]; rules: string[]; reason: string }[];
  /** The rules that are blocked, or whose way the scan cannot tell. */
  not_routed: string[];
  /** Those that go to nobody on purpose. */
  untold: string[];
  /** Those that no drill can join, and that need none: they always fire, so their own notices test their route. */
  heartbeats: string[];
}

/** `found` is a scan of the one server. */
export async function composeDrills(
  found: Scan,
  file: RegistryFile,
  request: DrillRequest,
): Promise<{ entries: Line[][]; result: EnrolledDrills }> {
  const [unreadable] = found.result.unreadable;
  if (unreadable) throw new SmithError(`Smith could not read ${unreadable.server}: it ${unreadable.reason}.`);
  const [first] = found.basis;
  if (!first) throw new SmithError('This server has no alerting rules. Check its address.');
  const { configuration, alertmanagers } = first[1].onward;
  const [alertmanager] = alertmanagers;
  if (!configuration || !alertmanager) {
    const why = first[0].problems.find(({ stage }) => stage === 'delivery')?.message ?? '';
    throw new SmithError(`A drill cannot be shown to be safe without the live routes. ${why}`);
  }

  const all = [...found.basis].flatMap(([rule, { alerts, onward }]) =>
    coursesOf(rule, alerts, onward).map((course) => ({ ...course, rule })),
  );
  const namesOf = (courses: { rule: ScannedRule }[]): string[] =>
    [...new Set(courses.map(({ rule }) => rule))].map(({ name }) => name);
  const drills = await enrolledDrills(file, alertmanagers, configuration, request.home);
  const ids = [...file.registry.targets, ...file.registry.broken].flatMap(({ id }) => id ?? []);
  const [added, unreachable]: [NewDrill[], EnrolledDrills['unreachable']] = [[], []];
  const heartbeats: typeof all = [];
  // The shortest come first, since two of them can cover a longer one.
  const alike = groupBy(
    all.toSorted((a, b) => a.routes.length - b.routes.length),
    ({ routes }) => hashesOf(routes).sort().join(),
  );
  for (const courses of alike.values()) {
    const routes = courses[0]?.routes ?? [];
    if (covering(routes, drills).length > 0) continue;
    const labels = labelsFor(courses, configuration);
    if (typeof labels === 'string') {
      if (courses.every(({ rule }) => found.basis.get(rule)?.alwaysFires)) heartbeats.push(...courses);
      else unreachable.push({ receivers: receiversOf(routes), rules: namesOf(courses), reason: labels });
      continue;
    }
    const id = freeId(routes, [...ids, ...added.map((drill) => drill.id)]);
    const drill = { id, ways: hashesOf(routes), routes, labels, rules: [] };
    added.push(drill);
    drills.push(drill);
  }
  for (const drill of added)
    drill.rules = namesOf(all.filter(({ routes }) => covering(routes, drills).includes(drill)));

  const routed = new Set(all.map(({ rule }) => rule));
  const others = found.result.rules.filter((rule) => !routed.has(rule));
  const open = new Set(all.filter(({ routes }) => covering(routes, drills).length === 0).map(({ rule }) => rule));
  return {
    entries: added.map((drill) => entryFor(drill, alertmanager, request, file.defaults)),
    result: {
      drills: added.map(({ id, routes, rules }) => ({ target: id, receivers: receiversOf(routes), rules })),
      total: found.result.rules.length,
      covered: routed.size - open.size,
      unreachable,
      not_routed: others.flatMap(({ name, delivery }) => (delivery === 'routed' ? [] : name)),
      untold: others.flatMap(({ name, delivery }) => (delivery === 'routed' ? name : [])),
      heartbeats: namesOf(heartbeats),
    },
  };
}

const MAX_NAMED = 6;

/** Which rules the drills leave out, and why. */
export const gapsIn = ({ unreachable, not_routed }: EnrolledDrills): string[] => [
  ...unreachable.map(({ rules, reason }) => `No safe drill can reach ${someOf(rules, MAX_NAMED)}. ${reason}`),
  ...(not_routed.length > 0
    ? [`The scan does not show ${someOf(not_routed, MAX_NAMED)} to be routed to somebody. See "smith scan".`]
    : []),
];

export function renderDrills(result: EnrolledDrills, file: string): string {
  const { drills, total, covered, untold, heartbeats } = result;
  const rows = drills.map(({ target, receivers, rules }) => [target, receivers.join(', '), String(rules.length)]);
  const added = drills.length > 0 ? `Added ${plural(drills.length, 'drill')} to ${file}.` : 'Nothing was added.';
  const steps = [
    'You: read the entries, correct owner, env and alert_source, and set enabled: true.',
    'Each owner: review it, and set owner_signoff: true.',
    'Anybody: "smith run --tag drills", which a person approves, and then "smith coverage".',
  ];
  return screen(
    'Enroll: drills',
    rows.length > 0 ? table(['DRILL', 'GOES TO', 'RULES'], rows) : [],
    [paint.bold(`${added} The registry's drills cover ${covered} of ${plural(total, 'rule')}.`)],
    untold.length > 0 ? [wrap(`Routed to nobody, on purpose: ${someOf(untold, MAX_NAMED)}.`, 2)] : [],
    heartbeats.length > 0
      ? [wrap(`Always firing, as a heartbeat, and so in no need of a drill: ${someOf(heartbeats, MAX_NAMED)}.`, 2)]
      : [],
    gapsIn(result).map((gap) => `${mark(false)} ${wrap(gap, 4)}`),
    rows.length > 0 ? [paint.bold('Next'), ...steps.map((step, index) => `${index + 1}. ${wrap(step, 3)}`)] : [],
  );
}
