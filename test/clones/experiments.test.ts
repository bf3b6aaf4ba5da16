import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { readAudit } from '../../src/adapters/evidence/audit-log.js';
import { liftKillSwitch } from '../../src/adapters/kill-switch.js';
import { rootAt } from '../../src/adapters/root.js';
import quarantineDecide from '../../src/cli/commands/quarantine-decide.js';
import { type Connected, connectTo, startRun } from '../../src/client.js';
import type { Scope } from '../../src/domain/clone-scope.js';
import type { Role } from '../../src/domain/clone.js';
import { quotaId } from '../../src/domain/ids.js';
import { type DevServer, startDevServer } from '../../src/engine/dev-server.js';
import { embeddedEngine } from '../../src/engine/locate.js';
import { askQuota } from '../../src/engine/quota-client.js';
import { findTemporal } from '../../src/engine/temporal-program.js';
import { type SmithWorker, startWorker } from '../../src/worker.js';
import { until } from '../support/wait.js';
import { registryOf } from './quota-server.js';

// Whole experiments on Smith's own worker. The fault is a file, and while it exists node-1 suffers with node-0.
const MONITOR = `
const live = require('node:fs').existsSync('fault');
const [own, other] = live ? ['down', 'degraded'] : ['up', 'up'];
console.log(JSON.stringify({
  generated_at: Date.now(),
  probes: { 'node-0': { status: own }, 'node-1': { status: other }, service: { status: 'up' } },
  alerts: live ? [{ target: 'node-0', state: 'firing', fired_at: Date.now() }] : [],
}));`;

const root = rootAt(mkdtempSync(join(tmpdir(), 'smith-clones-')));
const inHome = (name: string) => join(root.home, name);
let server: DevServer;
let worker: SmithWorker;
let connected: Connected;

const lines = (event: string) => readAudit(root).lines.filter((line) => line.event === event);
const spawn = (scope: Scope, role: Role) =>
  askQuota(connected.client, connected.queue, { request: 'spawn', scope, role, by: 'ada' });
const start = () => startRun(connected, { target: 'node-0', requested_by: 'ada' });
const run = async () => (await start()).result();
const RESTORED_PASS = { record: { verdict: 'PASS', restore_confirmed: true } };

beforeAll(async () => {
  mkdirSync(root.home, { recursive: true });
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

  server = await startDevServer({ program: await findTemporal(), ui: false });
  const engine = embeddedEngine(server.address, null, 'smith');
  [worker, connected] = await Promise.all([startWorker(root, engine), connectTo(engine)]);
});

afterAll(async () => {
  await Promise.allSettled([worker?.stop(), connected?.close()]);
  await server?.stop();
  rmSync(root.dir, { recursive: true, force: true });
});

it('with the quota full, an experiment runs and restores, and its clones report on it', async () => {
  await Promise.all([
    spawn('squad:team-0', 'observer'),
    spawn('squad:team-0', 'auditor'),
    spawn('project:app-1', 'observer'),
  ]);
  expect(await spawn('project:app-0', 'observer')).toMatchObject({ anomaly: 'replication-quota-breach' });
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

it('with the quota workflow terminated before it and during its fault, an experiment runs and restores', async () => {
  const quota = connected.client.workflow.getHandle(quotaId(connected.queue));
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
  liftKillSwitch(root);
  await until(
    'the kill switch to be seen as lifted',
    async () => ((await run()) as { gate?: string }).gate === 'quarantine',
  );
  await quarantineDecide({ root: root.dir, decision: 'release', by: 'bo' }, 'node-0');
  expect(await run()).toMatchObject(RESTORED_PASS);
});
