import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { liftKillSwitch } from '../../../src/journal/kill-switch.js';
import { quotaId } from '../../../src/shared/protocol.js';
import { registryOf } from '../../clones/quota-server.js';
import { Installation } from '../../support/installation.js';
import { saveHistory } from '../../support/releases.js';
import { until } from '../../support/wait.js';

// Whole experiments on Smith's own worker. The fault is a file, and while it exists node-1 suffers with node-0.
const MONITOR = `
const live = require('node:fs').existsSync('fault');
const [own, other] = live ? ['down', 'degraded'] : ['up', 'up'];
console.log(JSON.stringify({
  generated_at: Date.now(),
  probes: { 'node-0': { status: own }, 'node-1': { status: other }, service: { status: 'up' } },
  alerts: live ? [{ target: 'node-0', state: 'firing', fired_at: Date.now() }] : [],
}));`;

const smith = await Installation.create();
const { root } = smith;
const inHome = (name: string) => join(root.home, name);

const lines = (event: string) => smith.audit().filter((line) => line.event === event);
const spawn = (scope: string, role: string) => smith.cli('replicate', '--scope', scope, '--role', role);
const clones = async (): Promise<{ id: string; role: string }[]> => (await smith.cli('clones', '--json')).json;
const start = () => smith.submit('node-0');
const run = async () => (await start()).result();
const RESTORED_PASS = { record: { verdict: 'PASS', restore_confirmed: true } };

beforeAll(async () => {
  writeFileSync(inHome('monitor.cjs'), MONITOR);
  const targets = JSON.parse(registryOf([0, 1])).targets.map((target: object) => ({
    ...target,
    owner: 'team-0',
    inject: { name: 'break', run: ['sh', '-c', 'touch fault; while [ -e hold ]; do sleep 0.05; done'] },
    restore: { name: 'mend', run: ['sh', '-c', '[ -e jammed ] || rm -f fault'] },
    snapshot_source: { type: 'command', run: [process.execPath, 'monitor.cjs'] },
    poll_interval_seconds: 0.5,
    baseline_samples: 1,
    detect_sla_seconds: 30,
    alert_sla_seconds: 30,
    max_duration_seconds: 60,
  }));
  writeFileSync(root.registry, JSON.stringify({ version: 1, targets }));
  writeFileSync(root.config, 'replication: { global_ceiling: 3 }');

  await smith.up({ ui: false });
});

afterAll(() => smith.close());

it('with the quota full, an experiment runs and restores, and its clones report on it', async () => {
  await Promise.all([
    spawn('squad:team-0', 'observer'),
    spawn('squad:team-0', 'auditor'),
    spawn('project:app-1', 'observer'),
  ]);
  expect(await spawn('project:app-0', 'observer')).toMatchObject({ code: 5 });
  expect(lines('anomaly')).toMatchObject([{ anomaly: 'replication-quota-breach' }]);
  const registry = readFileSync(root.registry, 'utf8');
  writeFileSync(root.registry, registry.replace('"baseline_samples"', '"min_hold_seconds":30,"baseline_samples"'));

  const experiment = await start();
  const damage = await until('the report', () =>
    lines('clone_report').find(({ result }) => result === 'collateral_damage'),
  );
  expect(damage).toMatchObject({ scope: 'squad:team-0', summary: expect.stringContaining('node-1 degraded') });
  await experiment.cancel();
  await until('the restore', () => lines('record').length === 1 && !existsSync(root.inflight));
  writeFileSync(root.registry, registry);

  expect(await run()).toMatchObject(RESTORED_PASS);
  await until(
    'both audits',
    () => lines('clone_report').filter(({ result, run_id }) => result === 'audited' && run_id).length >= 2,
  );
  expect([lines('concern'), existsSync(inHome('fault'))]).toEqual([[], false]);
  expect(lines('clone_report').filter(({ scope }) => scope === 'project:app-1')).toEqual([]);
});

it('the commands show clones, refuse bad scopes, and carry a request for a higher cap to its approval', async () => {
  const living = await clones();
  expect(living).toHaveLength(3);
  expect([(await spawn('global', 'observer')).code, (await spawn('squad:team-0', 'injector')).code]).toEqual([5, 2]);

  await smith.cli('replicate', '--scope', 'project:app-0', '--cap', '6');
  expect((await smith.cli('status', '--json')).json).toMatchObject({ clones: living, requests: [{ cap: 6 }] });
  expect((await smith.cli('approve', '--by', 'reviewer')).code).toBe(5);
  expect((await smith.cli('approve', '--by', 'reviewer', '--risk', 'medium')).code).toBe(0);
  expect(lines('cap_changed')).toMatchObject([{ scope: 'project:app-0', cap: 6 }]);

  for (const { id, role } of living) await saveHistory(smith.client, id, `clone-${role}`);
  await saveHistory(smith.client, quotaId(smith.queue), 'quota-full');
});

it('a worker that joins a living one is no cold start', async () => {
  const living = await clones();
  const second = await smith.startWorker();
  await smith.cli('replicate', '--teardown', '--clone', living[0]!.id);
  await until('the teardown', async () => (await clones()).length < living.length);
  expect(await clones()).toEqual(living.slice(1));
  second.child.kill('SIGTERM');
  await second.done;
});

it('with the quota workflow terminated before it and during its fault, an experiment runs and restores', async () => {
  const quota = smith.client.workflow.getHandle(quotaId(smith.queue));
  await quota.terminate();
  writeFileSync(inHome('hold'), '');
  const experiment = await start();
  await until('the fault', () => existsSync(inHome('fault')));
  await until('a new quota, to terminate too', () => quota.terminate());
  rmSync(inHome('hold'));

  expect(await experiment.result()).toMatchObject(RESTORED_PASS);
  expect(existsSync(inHome('fault'))).toBe(false);
});

it('after an unconfirmed restore, runs on the target are refused until a person releases it', async () => {
  const registry = readFileSync(root.registry, 'utf8');
  writeFileSync(
    root.registry,
    registry.replace('"baseline_samples"', '"restore_timeout_seconds":1,"baseline_samples"'),
  );
  writeFileSync(inHome('jammed'), '');
  expect(await run()).toMatchObject({ record: { restore_confirmed: false } });
  await until('the proposal', () => lines('quarantine_proposed').length);

  writeFileSync(root.registry, registry);
  for (const name of ['jammed', 'fault']) rmSync(inHome(name));
  expect((await smith.cli('recover')).code).toBe(0);
  liftKillSwitch(root);
  await until(
    'the kill switch to be seen as lifted',
    async () => ((await run()) as { gate?: string }).gate === 'quarantine',
  );
  expect((await smith.cli('quarantine', 'release', 'node-0')).code).toBe(0);
  expect(await run()).toMatchObject(RESTORED_PASS);
});
