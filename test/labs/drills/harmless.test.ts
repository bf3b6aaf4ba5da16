import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { planAlert } from '../../../src/drills/alert-plan.js';
import { readAlertmanager } from '../../../src/sources/alertmanager/alertmanager.js';
import { callJson, home } from '../../sources/support.js';
import { serve } from '../../support/loopback.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { startAlertmanager } from '../support/servers.js';

const VALUES = { alertname: ['Down', 'Slow'], team: ['a', 'b'], severity: ['page', 'warn'], node: ['n1'] };
const NAMES = Object.keys(VALUES);

/** Every alert that these labels can make, each label but the name also left out. */
const REAL = Object.entries(VALUES).reduce<object[]>(
  (sets, [name, values]) =>
    sets.flatMap((set) => [
      ...(name === 'alertname' ? [] : [set]),
      ...values.map((value) => ({ ...set, [name]: value })),
    ]),
  [{}],
);

const matcher = fc.constantFrom(
  ...Object.entries(VALUES).flatMap(([name, values]) => [
    ...values.flatMap((value) => [`${name}="${value}"`, `${name}!="${value}"`]),
    ...[`${name}=""`, `${name}=~".+"`, `${name}=~"${values.join('|')}"`, `${name}!~"${values[0]}.*"`],
  ]),
);
const matchers = fc.array(matcher, { maxLength: 2 });
const groupBy = fc.oneof({ arbitrary: fc.subarray([...NAMES, 'smith_drill']), weight: 5 }, fc.constant(['...']));
const routeOver = (routes: fc.Arbitrary<object[]>) =>
  fc.record(
    { matchers, receiver: fc.constantFrom('one', 'two', 'nobody'), group_by: groupBy, continue: fc.boolean(), routes },
    { requiredKeys: ['matchers'] },
  );
const cases = fc.record({
  group_by: groupBy,
  routes: fc.array(routeOver(fc.array(routeOver(fc.constant([])), { maxLength: 2 })), { maxLength: 3 }),
  rules: fc.array(fc.record({ source: matchers, target: matchers, equal: fc.subarray(NAMES, { maxLength: 2 }) }), {
    maxLength: 3,
  }),
  labels: fc.record(
    Object.fromEntries(Object.entries(VALUES).map(([name, values]) => [name, fc.constantFrom(...values)])),
    { requiredKeys: [] },
  ),
});

describe.skipIf(!has('prometheus-alertmanager'))('on a real Alertmanager with every real alert firing', () => {
  let alertmanager, receiver;
  let round = 0;
  const get = async (path: string) => (await fetch(`${alertmanager.url}/api/v2/${path}`)).json();
  const post = (sets: object[], forMs: number) =>
    callJson(
      'POST',
      `${alertmanager.url}/api/v2/alerts`,
      sets.map((labels) => ({ labels, startsAt: new Date(Date.now() - 1000), endsAt: new Date(Date.now() + forMs) })),
    );

  beforeAll(async () => {
    receiver = await serve();
    alertmanager = await startAlertmanager({ route: { receiver: 'nobody' }, receivers: [{ name: 'nobody' }] });
    await alertmanager.ready();
    await post(REAL, 3_600_000);
  });
  afterAll(() => Promise.all([alertmanager.stop(), receiver.stop()]));

  /** What the server makes of an alert with these labels. */
  async function effectOf(labels: Record<string, string>) {
    // The server takes alerts in order, so once it has acted on the last, it has acted on the drill.
    const marker = String(++round);
    const sent = [
      labels,
      { alertname: 'Marker', role: 'held', marker },
      { alertname: 'Marker', role: 'holds', marker },
    ];
    await post(sent, 60_000);
    const isDrill = (alert) => alert.labels.smith_drill === labels.smith_drill;
    const hasMarker = (role: string) => (alert) => alert.labels.marker === marker && alert.labels.role === role;
    await until('the marker', async () => (await get('alerts')).find(hasMarker('held')).status.inhibitedBy.length > 0);
    await until('its group', async () =>
      (await get('alerts/groups')).some(({ alerts }) => alerts.some(hasMarker('holds'))),
    );
    const [alerts, groups] = await Promise.all([get('alerts'), get('alerts/groups')]);
    await post(sent, -1);
    const drill = alerts.find(isDrill);
    const isReal = (alert) => !alert.labels.smith_drill && !alert.labels.marker;
    expect(alerts.filter(isReal)).toHaveLength(REAL.length);
    return {
      inhibits: alerts.filter(isReal).some(({ status }) => status.inhibitedBy.length > 0),
      joins: groups.some((group) => group.alerts.some(isDrill) && group.alerts.some(isReal)),
      receivers: drill.receivers.map(({ name }) => name),
    };
  }

  test('a drill that Smith accepts inhibits none, joins none, and keeps its route', { timeout: 300_000 }, async () => {
    const seen = { refused: 0, accepted: 0, savedFromInhibiting: 0, savedFromJoining: 0 };
    await fc.assert(
      fc.asyncProperty(cases, async ({ group_by, routes, rules, labels }) => {
        const config = {
          route: { receiver: 'one', group_wait: '1h', group_by, routes },
          receivers: [
            { name: 'nobody' },
            ...['one', 'two'].map((name) => ({ name, webhook_configs: [{ url: receiver.url }] })),
          ],
          inhibit_rules: [
            { source_matchers: ['role="holds"'], target_matchers: ['role="held"'], equal: ['marker'] },
            // The server names one inhibitor at most, so real alerts must not stand in the drill's light.
            ...rules.map(({ source, target, equal }) => ({
              source_matchers: [...source, 'smith_drill!=""'],
              target_matchers: target,
              equal,
            })),
          ],
        };
        writeFileSync(join(home, 'prometheus-alertmanager.yml'), JSON.stringify(config));
        await callJson('POST', `${alertmanager.url}/-/reload`);
        const { configuration } = await readAlertmanager({ url: alertmanager.url }, home);
        const plan = planAlert(labels, configuration, { code: `CODE${round}`, mark: `mark${round}` });
        if (plan.refusal !== undefined) return void seen.refused++;

        const planned = await effectOf(plan.labels);
        const bare = await effectOf({ alertname: 'SmithDrill', ...labels, smith_drill: `BARE${round}` });
        expect(plan.labels).toMatchObject({ ...labels });
        expect(planned).toEqual({ inhibits: false, joins: false, receivers: bare.receivers });
        expect(plan.routes.map(({ route }) => route.receiver)).toEqual(bare.receivers);
        seen.accepted++;
        seen.savedFromInhibiting += Number(bare.inhibits);
        seen.savedFromJoining += Number(bare.joins);
      }),
      { seed: 2213, numRuns: Number(process.env.RUNS ?? 120), endOnFailure: true },
    );
    for (const [what, count] of Object.entries(seen)) expect(count, what).toBeGreaterThan(3);
  });
});
