import { afterEach, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { doctorExitCode } from '../../src/doctor/check.js';
import { checkTarget } from '../../src/doctor/target-checks.js';
import { loadRegistry } from '../../src/registry/registry.js';
import { enrolled } from '../sources/experiment.js';
import { serve, type Loopback } from '../support/loopback.js';
import { reservePort } from '../support/ports.js';
import { startSlack } from '../support/slack.js';

const healthy = (generated_at = Date.now()) => ({ generated_at, probes: { node: 'up', service: 'up' } });

let monitor: Loopback;
beforeEach(async () => void (monitor = await serve(() => healthy())));
afterEach(() => monitor.stop());

async function examine(settings = {}) {
  const { root } = (await enrolled({ snapshot_source: { type: 'http', url: monitor.url }, ...settings })).smith;
  const checks = await checkTarget(loadRegistry(root).targets[0]!, root.home);
  const remarks = checks.filter(({ result }) => result !== 'ok').map(({ name, message }) => `${name}: ${message}`);
  return [doctorExitCode(checks), ...remarks];
}

describe('a target', () => {
  test('that is sound gets no remark', async () => expect(await examine()).toEqual([0]));

  test('with a missing program is bad configuration', async () => {
    const restore = { name: 'start', run: ['./absent.sh'] };
    expect(await examine({ restore })).toEqual([2, expect.stringMatching(/^actions: .*start does not exist/)]);
  });

  test('with a source that cannot be read is unreachable', async () => {
    const alert_source = { type: 'alertmanager', url: `http://127.0.0.1:${await reservePort()}` };
    expect(await examine({ alert_source })).toEqual([
      1,
      expect.stringMatching(/^alerts: alertmanager: .*ECONNREFUSED/),
    ]);
  });

  test('that would stop at its baseline is warned of', async () => {
    const alerts = [{ target: 'proxy-1', state: 'silenced' }];
    monitor.handler = () => ({ ...healthy(), probes: { node: 'down', service: 'up' }, alerts });
    expect(await examine({ must_deny: { type: 'http', url: monitor.url } })).toEqual([
      0,
      expect.stringMatching(/^probe: It is down/),
      expect.stringMatching(/^must_deny: It gets through/),
      expect.stringMatching(/^alerts: snapshot: A matching alert is silenced/),
    ]);
  });

  test('whose must_deny is not seen to deny is unreachable, by its name', async () => {
    const must_deny = {
      name: 'admin',
      type: 'http',
      url: `http://127.0.0.1:${await reservePort()}`,
      expect_status: 401,
    };
    expect(await examine({ must_deny })).toEqual([
      1,
      expect.stringMatching(/^must_deny: admin: The check never gave 401/),
    ]);
  });

  test("whose monitor's clock is off, or whose service answers from a cache, is warned of", async () => {
    monitor.handler = ({ url }, response) => {
      const at = Date.now() - 60_000;
      response.setHeader('date', new Date(at).toUTCString());
      if (url.pathname === '/cached') response.setHeader('age', '60');
      return healthy(at);
    };
    const remarks = await examine({ service_probe: { type: 'http', url: `${monitor.url}/cached` } });
    expect(remarks).toContainEqual(expect.stringMatching(/^probe: Its clock is .* s behind Smith's/));
    expect(remarks).toContainEqual(expect.stringMatching(/^service_probe: Its answer came from a cache/));
    expect(remarks).not.toContainEqual(expect.stringMatching(/apart/));
  });

  test('that claims no failover is still warned of a service that is rarely sampled', async () => {
    const sampledAt = Date.now() - 40_000;
    monitor.handler = () => healthy(sampledAt);
    const remarks = await examine({ service_probe: 'service', expects_failover: false });
    expect(remarks).toContainEqual(expect.stringMatching(/^service_probe: .*the failsafe is blind/));
  });

  test('whose samples or polls are too far apart is warned of', async () => {
    const sampledAt = Date.now() - 40_000;
    monitor.handler = () => healthy(sampledAt);
    expect(await examine({ service_probe: 'service', poll_interval_seconds: 5, alert_sla_seconds: 5 })).toEqual([
      0,
      expect.stringMatching(/^probe: .*detection SLA of 20 s/),
      expect.stringMatching(/^service_probe: .*over 15 s a run cannot prove failover/),
      expect.stringMatching(/^timing: A poll every 5 s/),
    ]);
  });
});

describe('smith doctor', () => {
  test('passes with no engine, runs no action, posts nothing and shows no address', async () => {
    const slack = await startSlack();
    onTestFinished(slack.stop);
    const { world, smith } = await enrolled({}, slack.env);
    const { code, stdout, stderr } = await smith.cli('doctor');
    expect([code, stdout]).toEqual([0, expect.stringContaining('All is well.')]);
    expect(stdout + stderr).not.toMatch(/127\.0\.0\.1|xoxb|action\.sh/);
    expect(slack.requests.map(({ url }) => url.pathname)).toEqual(['/api/auth.test']);
    expect(world.calls()).toEqual([]);
  });

  test('exits 1 until the server that is named answers and has a worker', async () => {
    const { smith } = await enrolled({}, { TEMPORAL_ADDRESS: `127.0.0.1:${await reservePort()}` });
    const unreachable = async () => {
      const { code, json } = await smith.cli('doctor', '--json');
      return [code, ...json.checks.filter(({ result }) => result === 'unreachable').map(({ name }) => name)];
    };
    expect(await unreachable()).toEqual([1, 'engine']);
    await smith.startServer();
    expect(await unreachable()).toEqual([1, 'worker']);
    await smith.startWorker();
    expect(await unreachable()).toEqual([0]);
  });

  test('says how many targets it passed over, and probes a disabled one that is named', async () => {
    const { world, smith } = await enrolled({ enabled: false });
    const { code, stdout } = await smith.cli('doctor');
    expect([code, stdout]).toEqual([0, expect.stringMatching(/Probed none of 1 target.*No target was probed/s)]);
    expect(stdout).not.toMatch(/No problems|All is well/);
    expect((await smith.cli('doctor', 'proxy-1')).stdout).toContain('It is up.');
    smith.enroll(world.target({ enabled: false }), world.target({ id: 'proxy-2' }));
    expect((await smith.cli('doctor')).stdout).toContain('Probed 1 of 2 targets: 1 is disabled.');
  });

  test('exits 2 for a bad entry or an unknown target', async () => {
    const { world, smith } = await enrolled();
    const stderr = expect.stringContaining('Did you mean proxy-1?');
    expect(await smith.cli('doctor', 'proxy1')).toMatchObject({ code: 2, stderr });
    smith.enroll(world.target({ ownr: 'x' }));
    expect(await smith.cli('doctor')).toMatchObject({ code: 2, stdout: expect.stringContaining('ownr') });
  });
});
