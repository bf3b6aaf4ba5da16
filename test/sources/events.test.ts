import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { serve, type Loopback } from '../support/loopback.js';
import { readAlerts, statesOf } from './support.js';

const AT = Date.parse('2027-01-05T15:00:09Z');
const EARLIER = new Date(AT - 240_000).toISOString();
const host = 'proxy-1';

let server: Loopback;
beforeAll(async () => void (server = await serve()));
afterAll(() => server.stop());

describe.each(['opensearch', 'elasticsearch', 'splunk'])('a document in %s', (type) => {
  function holding(document: object, settings = {}) {
    const hits = { total: { value: 1 }, hits: [{ _source: document, sort: [AT] }] };
    const results = [{ _time: AT, ...document }];
    server.handler = () => ({ timed_out: false, _shards: { total: 1, failed: 0 }, hits, results });
    return {
      type,
      url: server.url,
      ...(type === 'splunk' ? { search: 'index=main' } : { index: 'main' }),
      ...settings,
    };
  }

  test.each([
    [{ host, state: 'ACTIVE', error_message: null }, 'firing'],
    [{ host, rule: { name: 'Failed login after release' } }, 'firing'],
    [{ host, action: 'alert_fired' }, 'firing'],
    [{ host, search_name: 'Node down', status: '1', status_label: 'New' }, 'firing'],
    [{ host, 'kibana.alert.status': 'active', status: 503, 'kibana.alert.maintenance_window_ids': [] }, 'firing'],
    [{ message: '[FIRING:1] NodeDown proxy-1' }, 'firing'],
    [{ host, state: 'ERROR', trigger_name: 'Node down', error_message: 'Failed fetching inputs' }, 'rule_error'],
    [{ host, status: 'firing', labels: { alertname: 'DatasourceNoData' } }, 'rule_error'],
    [{ host, status: 'firing', annotations: { grafana_state_reason: 'Error' } }, 'rule_error'],
    [{ host, status: 'firing', _raw: '{"grafana_state_reason":"NoData"}' }, 'rule_error'],
    [{ host, state: 'AUDIT', trigger_name: 'Node down' }, 'unrecognised'],
    [{ host, state: 'active', status: 'test' }, 'unrecognised'],
    [{ host, status: 200, message: 'GET /health' }, 'unrecognised'],
    [{ host, message: 'Accepted publickey for ada' }, 'unrecognised'],
    [{ host, rule: 'NodeDown', message: '[BEHOBEN] NodeDown proxy-1' }, 'unrecognised'],
    [{ host, rule: 'NodeDown', action: 'disabled' }, 'unrecognised'],
    [{ host, rule: 'NodeDown', _raw: 'rule=NodeDown was disabled' }, 'unrecognised'],
    [{ host, rule: 'NodeDown', _raw: '2027-01-05T15:00:09Z rule="NodeDown", host=proxy-1' }, 'firing'],
    [{ host, rule: 'NodeDown', message: 'proxy-1 is down' }, 'firing'],
    [{ host, event: { kind: 'alert' }, message: 'Three checks in a row timed out' }, 'firing'],
    [{ host }, 'unrecognised'],
    [{ host, 'kibana.alert.status': 'active', 'kibana.alert.maintenance_window_ids': ['a1'] }, 'muted'],
    [{ host, 'kibana.alert.status': 'active', 'kibana.alert.workflow_status': 'closed' }, 'resolved'],
    [{ host, rule: 'NodeDown', action: 'resolved' }, 'resolved'],
  ])('%j is %s', async (document, state) => {
    expect(await statesOf(holding(document))).toEqual([state]);
  });

  test.each([
    [{ match: { host } }, { host, kind: 'login' }, 'unrecognised'],
    [{ match: { host, kind: 'outage' } }, { host, kind: 'outage' }, 'unrecognised'],
    [{ firing_when: '^outage$' }, { host, kind: 'outage' }, 'firing'],
    [{ firing_when: '^offen$' }, { host, state: 'offen' }, 'firing'],
    [{ firing_when: 'NodeDown' }, { host, rule: 'NodeDown', state: 'closed' }, 'resolved'],
    [{ resolved_when: 'behoben' }, { host, state: 'open', message: 'Behoben' }, 'resolved'],
    [
      { match: { host, rule: 'NodeDown' } },
      { host, rule: 'NodeDown', message: 'The rule is disabled' },
      'unrecognised',
    ],
    [{ [type === 'splunk' ? 'search' : 'query']: 'kind outage' }, { host, kind: 'outage' }, 'firing'],
    [{ match: { host, kind: 'outage' } }, { host, kind: 'outage', state: 'new-word' }, 'unrecognised'],
    [{ match: { host, status: 'down' } }, { host, status: 'down' }, 'firing'],
    [{ match: { host, state: 'ERROR' } }, { host, state: 'ERROR' }, 'rule_error'],
    [{ state_field: 'phase' }, { host, phase: 'open', status: 'closed' }, 'firing'],
    [{ state_field: 'phase' }, { host, state: 'firing' }, 'unrecognised'],
    [{ match: { host, alertname: 'A' } }, { host: [host, 'db'], alertname: ['A', 'B'], state: 'open' }, 'unrecognised'],
  ])('with %j, %j is %s', async (settings, document, state) => {
    expect(await statesOf(holding(document, settings))).toEqual([state]);
  });

  test("each alert in a webhook's body stands alone, with its own state", async () => {
    const match = { 'alerts.labels.alertname': 'NodeDown', 'alerts.labels.server': 'b' };
    const alert = (alertname: string, server: string, status = 'firing') => ({ status, labels: { alertname, server } });
    const states = (...alerts: object[]) => statesOf(holding({ status: 'firing', alerts }, { match }));
    expect(await states(alert('Slow', 'b'), alert('NodeDown', 'a'))).toEqual([]);
    expect(await states(alert('NodeDown', 'b', 'resolved'), alert('NodeDown', 'a'))).toEqual(['resolved']);
    expect(await states(alert('NodeDown', 'b'), alert('NodeDown', 'a', 'resolved'))).toEqual(['firing']);
  });

  test('two items of any list cannot each give half of a match', async () => {
    const match = { 'hits.rule': 'A', 'hits.host': 'b' };
    const states = (...hits: object[]) => statesOf(holding({ state: 'open', hits }, { match }));
    expect(await states({ rule: 'A', host: 'a' }, { rule: 'B', host: 'b' })).toEqual([]);
    expect(await states({ rule: 'B', host: 'a' }, { rule: 'A', host: 'b' })).toEqual(['firing']);
  });

  test.each(['kibana.alert.original_time', 'kibana.alert.start', 'start_time', 'startsAt'])(
    'began at its %s, if that is earlier',
    async (field) => {
      const document = { host, state: 'active', 'kibana.alert.start': AT, [field]: EARLIER };
      expect(await readAlerts(holding(document))).toMatchObject({ alerts: [{ beganAt: Date.parse(EARLIER) }] });
    },
  );

  test('once resolved, has the time of its end', async () => {
    const document = { host, state: 'COMPLETED', start_time: EARLIER, end_time: AT + 5000 };
    expect(await readAlerts(holding(document))).toMatchObject({ alerts: [{ state: 'resolved', beganAt: AT + 5000 }] });
  });
});
