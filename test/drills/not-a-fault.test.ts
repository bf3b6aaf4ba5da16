import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { annotationsOf } from '../../src/drills/kinds/alert.js';
import { drillingOf } from '../../src/drills/steps.js';
import { sourcesOf } from '../sources/support.js';
import { type Loopback, serve } from '../support/loopback.js';

const AT = Math.floor(Date.now() / 1000) * 1000;
const LABELS = { alertname: 'NodeDown', server: 'proxy-1' };
const drill = { id: 'edge-pager', owner: 'edge', alert_sla_seconds: 60, alert_source: [] };
const { summary, description } = annotationsOf(drillingOf(drill, '.', 'seed'));

const REPLIES = {
  alertmanager: (text?: string) => [
    { labels: LABELS, annotations: { text }, startsAt: new Date(AT).toISOString(), status: { state: 'active' } },
  ],
  slack: (text?: string) => ({
    ok: true,
    messages: [{ ts: `${AT / 1000}.000100`, bot_id: 'B1', text: `[FIRING:1] NodeDown proxy-1\n${text}` }],
  }),
};

let server: Loopback;
beforeAll(async () => void (server = await serve()));
afterAll(() => server.stop());

describe.each([
  ['alertmanager', {}],
  ['slack', { channel: 'C1', token_env: 'USER_TOKEN' }],
] as const)("a fault's %s source", (type, settings) => {
  test.each([
    ["a drill's summary", summary, 0],
    ["a drill's description", description, 0],
    ['a real one that speaks of drills', 'See the runbook, as in the last drill.', 1],
  ])('and an alert of the same labels with %s', async (_, text, count) => {
    vi.stubEnv('USER_TOKEN', 'token');
    server.handler = () => REPLIES[type](text);
    const source = sourcesOf({ alert_source: { type, url: server.url, match: LABELS, ...settings } }).alerts[0]!;
    expect(await source.read(AT - 1000)).toMatchObject({ alerts: Array(count).fill({ state: 'firing' }) });
  });
});
