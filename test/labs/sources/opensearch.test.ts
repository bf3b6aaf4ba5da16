import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { alertSourceWarnings } from '../../../src/sources/open-sources.js';
import { runExperiment } from '../../sources/experiment.js';
import { callJson, home, readAlerts, statesInDrill, statesOf, targetWith } from '../../sources/support.js';
import { has } from '../../support/programs.js';
import { startOpenSearch } from '../support/servers.js';

describe.skipIf(!has('opensearch'))('a real OpenSearch', () => {
  const AT = Date.now();
  let opensearch;

  const source = (index: string, settings = {}) => ({
    type: 'opensearch',
    url: opensearch.url,
    index,
    timeout_seconds: 60,
    ...settings,
  });

  async function add(index: string, documents: object[]) {
    const lines = documents.map((document) => JSON.stringify({ '@timestamp': new Date(AT), ...document }));
    const reply = await fetch(`${opensearch.url}/${index}/_bulk?refresh=true`, {
      method: 'POST',
      headers: { 'content-type': 'application/x-ndjson' },
      body: lines.map((line) => `{"index":{}}\n${line}\n`).join(''),
    });
    expect(await reply.json()).toMatchObject({ errors: false });
  }

  beforeAll(async () => {
    opensearch = await startOpenSearch();
    await opensearch.ready();
  });
  afterAll(() => opensearch.stop());

  test('finds the exact target, in the window, with its own time and state', async () => {
    const host = { name: 'proxy-1' };
    await add('exact', [
      { host: { name: 'proxy-10' }, rule: 'NodeDown' },
      { host: { name: 'proxy-1-b' }, rule: 'NodeDown' },
      { host, '@timestamp': new Date(AT - 60_000) },
      { host, rule: 'NodeDown' },
      { host, state: 'resolved', '@timestamp': new Date(AT + 1) },
    ]);
    const alerts = [
      { state: 'firing', beganAt: AT, name: 'NodeDown', hasEnded: true },
      { state: 'resolved', beganAt: AT + 1 },
    ];
    for (const match of [undefined, { 'host.name': 'proxy-1' }, { 'host.name.keyword': 'proxy-1' }]) {
      expect(await readAlerts(source('exact', { match }), AT - 1000)).toEqual({ status: 'read', alerts });
    }
    expect(await statesOf(source('exact', { query: 'rule:NodeDown' }))).toEqual(['firing']);
  });

  test("counts a plain log line that holds a drill's code, and no other", async () => {
    const login = (user: string) => ({ message: `Failed login for canary-${user} on proxy-1`, status: 401 });
    await add('logins', [login('K7QM4XRD'), login('K7QM4XRB')]);
    expect(await statesInDrill(source('logins'), 'K7QM4XRD')).toEqual(['firing']);
  });

  test('finds the alert behind a page of near misses', async () => {
    await add('crowded', [
      ...Array(600).fill({ target: 'proxy-1-b' }),
      { target: 'proxy-1', state: 'ACTIVE', '@timestamp': new Date(AT + 1) },
    ]);
    expect(await statesOf(source('crowded'))).toEqual(['firing']);
  });

  test('an empty index has no alerts, but a missing or closed one is unknown', async () => {
    await callJson('PUT', `${opensearch.url}/empty`, {});
    expect(await statesOf(source('empty'))).toEqual([]);
    expect(await statesOf(source('absent'))).toMatch(/HTTP 404/);
    expect(await statesOf(source('absent-*'))).toMatch(/HTTP 404/);
    await callJson('POST', `${opensearch.url}/empty/_close`);
    expect(await statesOf(source('empty'))).toMatch(/HTTP 400/);
  });

  test("a monitor's own failure and a plain log are no alerts", async () => {
    await add('states', [
      { target: 'proxy-1', state: 'ERROR', error_message: 'Failed fetching inputs' },
      { message: 'Deploy of proxy-1 finished', '@timestamp': new Date(AT + 1) },
      { target: 'proxy-1', state: 'ACTIVE', '@timestamp': new Date(AT + 2) },
    ]);
    expect(await statesOf(source('states'))).toEqual(['rule_error', 'unrecognised', 'firing']);
  });

  test('a finding is found by the name of its rule, which is a nested field', async () => {
    const queries = { type: 'nested', properties: { name: { type: 'keyword' } } };
    const mappings = { properties: { timestamp: { type: 'long' }, queries } };
    await callJson('PUT', `${opensearch.url}/findings-1`, { mappings });
    await add(
      'findings-1',
      ['Proxy node down', 'Proxy slow'].map((name) => ({ timestamp: AT, queries: [{ name }] })),
    );
    const alert_source = source('findings-*', {
      time_field: 'timestamp',
      match: { 'queries.name': 'Proxy node down' },
    });
    const alerts = [{ state: 'firing', beganAt: AT, name: 'Proxy node down' }];
    expect(await readAlerts(alert_source, AT - 1000)).toEqual({ status: 'read', alerts });
    expect(await readAlerts(alert_source, AT + 1000)).toEqual({ status: 'read', alerts: [] });
    expect(await alertSourceWarnings(targetWith({ alert_source }), 0, home)).toEqual([]);
  });

  test('an index with no documents is warned of', async () => {
    await callJson('PUT', `${opensearch.url}/hidden`, {});
    const target = targetWith({ alert_source: source('hidden') });
    expect(await alertSourceWarnings(target, 0, home)).toEqual([expect.stringMatching(/no documents/)]);
  });

  test('a field that no document has is warned of', async () => {
    await add('fields', [{ target: 'proxy-1' }]);
    const target = targetWith({ alert_source: source('fields', { match: { target: 'a', tagret: 'b' } }) });
    expect(await alertSourceWarnings(target, 0, home)).toEqual([expect.stringMatching(/"tagret"/)]);
  });

  test.each([
    ['proxy-1', 30, 'PASS'],
    ['proxy-1-b', 2, 'FAIL'],
  ])(
    'a whole run on proxy-1, with an alert for %s and an SLA of %s s, is a %s',
    async (name, alert_sla_seconds, verdict) => {
      const index = `run-${name}`;
      await add(index, [{ message: 'proxy-1 is down', '@timestamp': new Date(AT - 6 * 3_600_000) }]);
      const raise = () => add(index, [{ message: `${name} is down`, '@timestamp': new Date() }]);
      expect(await runExperiment({ alert_source: source(index), alert_sla_seconds }, raise)).toMatchObject({
        verdict,
        detection: { within_sla: true },
        alert: { fired: verdict === 'PASS', source: 'opensearch' },
      });
    },
  );
});
