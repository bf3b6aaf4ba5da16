import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { sourcesOf } from '../../sources/support.js';
import { Installation } from '../../support/installation.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { World } from '../../support/world.js';
import { type AuthService, startGateway } from '../support/gateway.js';
import { startStore } from './stores.js';

let world: World;
let smith: Installation;
let runs = 0;

beforeAll(async () => {
  [world, smith] = await Promise.all([World.start(), Installation.create()]);
  await smith.up();
});
afterEach(() => world.reset());
afterAll(() => smith.close().then(() => world.close()));

/** Runs a whole experiment, whose probe and alert come at once unless `settings` name others. */
async function run(settings: object) {
  const id = `gate-${++runs}`;
  smith.enroll(world.target({ id, service_poll_interval_seconds: 1, poll_interval_seconds: 2, ...settings }));
  const { code, stdout, stderr } = await smith.cli('run', id, '--yes');
  expect(world.isFaulty()).toBe(false);
  return { code, said: (stdout + stderr).replace(/\s+/g, ' ') };
}

describe.skipIf(!has('nginx'))('a run against nginx', () => {
  let fault: AuthService;
  let gateway: Awaited<ReturnType<typeof startGateway>>;
  beforeAll(async () => void (gateway = await startGateway(() => (world.isFaulty() ? fault : 'working'))));
  afterAll(() => gateway.stop());

  test('passes a gateway that waits for its frozen auth service, and then fails closed', async () => {
    fault = 'frozen';
    const { code, said } = await run({ must_deny: gateway.check('/closed') });
    expect([code, said]).toEqual([0, expect.stringContaining('HTTP 500')]);
  });

  test('does not pass one that waits past the timeout, and then lets the request in', async () => {
    fault = 'frozen';
    const { code, said } = await run({ must_deny: gateway.check('/open') });
    expect([code, said]).toEqual([4, expect.stringContaining('ABORTED (failed_open)')]);
  });

  test('does not pass one that keeps GET shut and opens POST', async () => {
    fault = 'broken';
    const must_deny = [
      gateway.check('/writable', { name: 'reading' }),
      gateway.check('/writable', { name: 'writing', body: 'x' }),
    ];
    const { code, said } = await run({ must_deny });
    expect([code, said]).toEqual([4, expect.stringContaining('writing: FAILED OPEN')]);
  });

  test('injects nothing where the denial was never seen', async () => {
    const wrongPort = gateway.check('', { url: `http://127.0.0.1:${await reservePort()}` });
    for (const must_deny of [wrongPort, gateway.check('/closed', { headers: { Host: 'shpo.test' } })]) {
      const { code, said } = await run({ must_deny });
      expect([code, said]).toEqual([4, expect.stringContaining('check the address')]);
    }
    expect(world.calls()).toEqual([]);
  });
});

/** A store of two nodes' series, and a probe of it. Under the fault node b is down, and has no `serving` series. */
async function probesOf(program: Parameters<typeof startStore>[0]) {
  const store = await startStore(program, () => [
    'serving{node="a"} 1',
    ...(world.isFaulty() ? ['alive{node="b"} 0'] : ['alive{node="b"} 1', 'serving{node="b"} 1']),
  ]);
  onTestFinished(store.stop);
  const probeOf = (query: string) => ({ type: 'prometheus', url: store.url, query });
  await until('a scrape', async () => (await sourcesOf({ probe: probeOf('serving') }).probe.read()).status === 'up');
  return probeOf;
}

test.skipIf(!has('prometheus'))('a service that loses one of its series under the fault does not pass', async () => {
  const probeOf = await probesOf('prometheus');
  const { code, said } = await run({
    probe: probeOf('alive'),
    service_probe: probeOf('serving'),
    min_hold_seconds: 60,
  });
  expect([code, said]).toEqual([4, expect.stringMatching(/oracle_lost.*fewer series than at baseline/)]);
});

test.skipIf(!has('victoria-metrics'))(
  'VictoriaMetrics shows a fault well within its 30 s of default delay',
  async () => {
    const probeOf = await probesOf('victoria-metrics');
    const { code, said } = await run({ probe: probeOf('alive'), detect_sla_seconds: 20 });
    expect(code, said).toBe(0);
  },
);
