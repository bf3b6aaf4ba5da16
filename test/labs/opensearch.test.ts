import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { alertSourceWarnings } from '../../src/adapters/sources/index.js';
import { has } from '../support/programs.js';
import { runExperiment } from '../sources/experiment.js';
import { startOpenSearch } from './servers.js';
import { callJson, home, readAlerts, statesOf, targetWith } from '../sources/support.js';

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
      { host: { name: 'proxy-10' } },
      { host: { name: 'proxy-1-b' } },
      { host, '@timestamp': new Date(AT - 60_000) },
      { host, rule: 'NodeDown' },
      { host, state: 'resolved', '@timestamp': new Date(AT + 1) },
    ]);
    const alerts = [
      { state: 'firing', beganAt: AT },
      { state: 'resolved', beganAt: AT + 1 },
    ];
    for (const match of [undefined, { 'host.name': 'proxy-1' }, { 'host.name.keyword': 'proxy-1' }]) {
      expect(await readAlerts(source('exact', { match }), AT - 1000)).toEqual({ status: 'read', alerts });
    }
    expect(await statesOf(source('exact', { query: 'rule:NodeDown' }))).toEqual(['firing']);
  });

  test('finds the alert behind a page of near misses', async () => {
    await add('crowded', [
      ...Array(600).fill({ target: 'proxy-1-b' }),
      { target: 'proxy-1', '@timestamp': new Date(AT + 1) },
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
      await add(index, [{ message: 'proxy-1 is down', '@timestamp': new Date(AT - 60_000) }]);
      const raise = () => add(index, [{ message: `${name} is down`, '@timestamp': new Date() }]);
      expect(await runExperiment({ alert_source: source(index), alert_sla_seconds }, raise)).toMatchObject({
        verdict,
        detection: { within_sla: true },
        alert: { fired: verdict === 'PASS', source: 'opensearch' },
      });
    },
  );
});
