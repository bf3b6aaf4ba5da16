import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { inhibitorOf, routesTaken } from '../../../src/rules/delivery/matching.js';
import { readRoutesFile } from '../../../src/rules/delivery/routes-file.js';
import { readAlertmanager } from '../../../src/sources/alertmanager/alertmanager.js';
import { callJson, home } from '../../sources/support.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { startAlertmanager } from '../support/servers.js';

const NAMES = ['team', 'severity', 'env'];
const RECEIVERS = ['r0', 'r1', 'r2', 'r3', 'r4', 'r5'];
const name = fc.constantFrom(...NAMES);
const value = fc.constantFrom('a', 'ab', 'B', '1', 'a.b', 'a b', 'a,"b', 'a\\d', 'é');
const pattern = fc.constantFrom('a', 'a|B', 'a.*', '.+', '.*', '', '(?i)b', '\\d+', 'a\\.b', '[^a]', 'a?b?');

/** In each of the ways in which people write one. */
const matcher = fc
  .tuple(
    name,
    fc.oneof(
      fc.tuple(fc.constantFrom('=', '!='), fc.oneof(value, fc.constant(''))),
      fc.tuple(fc.constantFrom('=~', '!~'), pattern),
    ),
    fc.constantFrom('', ' '),
    fc.boolean(),
  )
  .map(([label, [operator, text], space, isBare]) =>
    [label, operator, isBare && /^[^",]+$/.test(text) ? text : JSON.stringify(text)].join(space),
  );
const matchers = fc.oneof(
  fc.array(matcher, { minLength: 1, maxLength: 2 }),
  fc.array(matcher, { minLength: 1, maxLength: 2 }).map((all) => [`{${all.join(', ')}}`]),
);
const condition = fc.oneof(
  { weight: 4, arbitrary: fc.record({ matchers }) },
  { weight: 1, arbitrary: fc.record({ match: fc.dictionary(name, value, { maxKeys: 1 }) }) },
  { weight: 1, arbitrary: fc.record({ match_re: fc.dictionary(name, pattern.filter(Boolean), { maxKeys: 1 }) }) },
);
const routesOf = (depth: number): fc.Arbitrary<object[]> =>
  depth === 0
    ? fc.constant([])
    : fc.array(
        fc
          .tuple(
            condition,
            fc.record({ receiver: fc.constantFrom(...RECEIVERS), continue: fc.boolean() }, { requiredKeys: [] }),
            routesOf(depth - 1),
          )
          .map(([when, rest, routes]) => ({ ...when, ...rest, routes })),
        { minLength: depth === 3 ? 2 : 0, maxLength: 4 },
      );
const inhibitRule = fc.record({
  source_matchers: matchers,
  target_matchers: matchers,
  equal: fc.subarray(NAMES, { minLength: 1 }),
});
const labels = fc.record({ team: value, severity: value, env: value }, { requiredKeys: [] });

const closed = (labels: Record<string, string>) => ({ labels, unknown: [], isOpen: false });
const configWith = (routes: object[], inhibit_rules: object[] = []) => ({
  route: { receiver: 'r0', routes },
  inhibit_rules,
  receivers: RECEIVERS.map((name) => ({ name })),
});

interface Listed {
  labels: Record<string, string>;
  receivers: { name: string }[];
  status: { inhibitedBy: string[] };
}

describe.skipIf(!has('prometheus-alertmanager'))('generated routes and labels, on a real Alertmanager', () => {
  let server: Awaited<ReturnType<typeof startAlertmanager>>;
  const file = join(home, 'prometheus-alertmanager.yml');
  const sets = fc.sample(labels, { seed: 21, numRuns: 60 }).map((set, index) => ({ ...set, alertname: `A${index}` }));
  const list = async (): Promise<Listed[]> => (await fetch(`${server.url}/api/v2/alerts`)).json();

  beforeAll(async () => {
    server = await startAlertmanager(configWith([]));
    await server.ready();
    await callJson(
      'POST',
      `${server.url}/api/v2/alerts`,
      sets.map((labels) => ({ labels, endsAt: '2999-01-01T00:00:00Z' })),
    );
  });
  afterAll(() => server?.stop());

  /** As the server prints it, and as it was written. */
  async function load(config: object) {
    writeFileSync(file, stringify(config, { aliasDuplicateObjects: false }));
    await callJson('POST', `${server.url}/-/reload`);
    return [(await readAlertmanager({ url: server.url }, home)).configuration!, readRoutesFile(file)];
  }

  test('Smith finds the same receivers, and with a label hidden rules out none of them', async () => {
    const outcomes = new Set<string>();
    const property = fc.asyncProperty(routesOf(3), name, async (routes, hidden) => {
      const configurations = await load(configWith(routes));
      const alerts = await list();
      expect(alerts).toHaveLength(sets.length);
      for (const { root } of configurations) {
        for (const { labels, receivers } of alerts) {
          const real = receivers.map(({ name }) => name);
          const { certain, possible } = routesTaken(root, closed(labels));
          expect(certain.map(({ route }) => route.receiver)).toEqual(real);
          expect(possible.map(({ route }) => route.receiver)).toEqual(real);
          outcomes.add(real.join());

          const partly = routesTaken(root, { labels, unknown: [hidden], isOpen: false });
          expect(partly.certain.every((fork) => certain.includes(fork))).toBe(true);
          expect(certain.every((fork) => partly.possible.includes(fork))).toBe(true);
        }
      }
    });
    await fc.assert(property, { seed: 21, numRuns: 100 });
    expect(outcomes.size).toBeGreaterThan(100);
  });

  test('Smith finds the same alerts inhibited', async () => {
    let inhibited = 0;
    const property = fc.asyncProperty(inhibitRule, async (rule) => {
      const [live, written] = (await load(configWith([], [rule]))).map(({ inhibitions }) => {
        const inhibitor = inhibitorOf(
          inhibitions,
          sets.map((labels) => ({ set: closed(labels), isForEver: true })),
        );
        return sets
          .filter((labels) => inhibitor(closed(labels)))
          .map(({ alertname }) => alertname)
          .sort()
          .join();
      });
      expect(written).toBe(live);
      // After a reload, the server takes its alerts in again in the background.
      await until(`the server to inhibit ${live}`, async () => {
        const held = (await list()).filter(({ status }) => status.inhibitedBy.length > 0);
        return (
          held
            .map(({ labels }) => labels.alertname)
            .sort()
            .join() === live
        );
      });
      inhibited += Number(live !== '');
    });
    await fc.assert(property, { seed: 21, numRuns: 40, endOnFailure: true });
    expect(inhibited).toBeGreaterThan(5);
  });
});
