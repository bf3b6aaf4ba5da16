import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startPager } from '../../../examples/lab/pager.js';
import { home } from '../../sources/support.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { startAlertmanager } from '../support/servers.js';
import { PHASES, Rig, type Subject } from './rig.js';
import { type Strike, STRIKES } from './strikes.js';

const SLICE: [(typeof PHASES)[number], Strike][] = [
  ['injecting', 'worker and failsafe killed'],
  ['observing', 'worker killed for good'],
  ['restoring', 'reset'],
];
const ALL = PHASES.flatMap((phase) => Object.keys(STRIKES).map((strike) => [phase, strike] as (typeof SLICE)[number]));

/** A real Alertmanager, behind a proxy that sees each post and is slow to answer it. */
async function startDrill(): Promise<Subject> {
  const [port, path] = [await reservePort(), join(home, 'pages.jsonl')];
  const pager = await startPager(port, path);
  const alertmanager = await startAlertmanager({
    route: { receiver: 'pager', group_by: ['alertname'], group_wait: '0s' },
    receivers: [{ name: 'pager', webhook_configs: [{ url: `http://127.0.0.1:${port}` }] }],
  });
  await alertmanager.ready();
  let [injects, endsAt] = [0, 0];
  const proxy = await serve(async ({ method, url, body }, response) => {
    const asked = { method, headers: { 'content-type': 'application/json' }, body: body || undefined };
    const reply = await fetch(alertmanager.url + url.pathname + url.search, asked);
    if (body) {
      endsAt = Date.parse(JSON.parse(body)[0].endsAt);
      if (endsAt > Date.now()) injects++;
      await sleep(500);
    }
    response.writeHead(reply.status).end(await reply.text());
  });
  return {
    entry: (overrides) => ({
      ...{
        system: 'paging',
        env: 'staging',
        enabled: true,
        owner: 'edge',
        owner_signoff: true,
        hypothesis: 'It arrives.',
      },
      business_hours_only: false,
      drill: { type: 'alert', url: proxy.url, labels: {} },
      alert_source: { type: 'webhook', path },
      // Its own end is then later than the rig waits for.
      alert_sla_seconds: 300,
      poll_interval_seconds: 0.2,
      ...overrides,
    }),
    reset: () => void (injects = 0),
    isLive: () => endsAt > Date.now(),
    injects: () => injects,
    close: () => Promise.all([proxy.stop(), alertmanager.stop(), pager.stop()]),
  };
}

describe.skipIf(!has('prometheus-alertmanager'))(
  'whatever strikes a drill, it is sent once, ended and recorded',
  () => {
    let rig: Rig;
    beforeAll(async () => void (rig = await Rig.start(await startDrill())));
    afterAll(() => rig.close());

    test.for(process.env.CRASH === 'all' ? ALL : SLICE)('%s: %s', { timeout: 300_000 }, async ([phase, strike]) => {
      const { injected } = await rig.strike(phase, strike, 5);
      if (PHASES.indexOf(phase) >= PHASES.indexOf('injecting')) expect(injected).toBe(true);
      expect((await rig.smith.cli('verify', '--json')).json.damage).toEqual([]);
    });
  },
);
