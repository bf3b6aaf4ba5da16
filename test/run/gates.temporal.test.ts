import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { stagingPassCheck } from '../../src/evidence/standing.js';
import { markInflight } from '../../src/journal/run-folders.js';
import { definitionHash } from '../../src/registry/definition.js';
import { loadRegistry } from '../../src/registry/registry.js';
import { preview } from '../../src/run/preflight.js';
import { cardOf } from '../../src/shared/target.js';
import { useStage } from '../support/stage.js';

const { smith, world, arrange } = await useStage({ engine: false });
const { root } = smith;
const refusalOf = async (id = 'staging-proxy') => (await preview(root, id)).preflight.refusal;
const refused = (gate: string, words: string) => ({ outcome: 'refused', gate, reason: expect.stringContaining(words) });
const hoursFromNow = (hours: number) => new Date(Date.now() + hours * 3_600_000).toISOString();

const baseRecord = (changes: object = {}) => ({
  target: 'staging-proxy',
  env: 'staging',
  system: 'proxy',
  timestamp: hoursFromNow(-1),
  hypothesis: 'It holds.',
  baseline: [],
  inject_action: 'stop',
  restore_action: 'start',
  probe_transitions: [],
  detection: { fired: true, within_sla: true, elapsed_s: 1 },
  alert: { fired: true, within_sla: true, source: 'snapshot', elapsed_s: 2 },
  failover: { claimed: true, held: true },
  verdict: 'PASS',
  abort_reason: null,
  restore_confirmed: true,
  ...changes,
});

function saveRecords(...records: (object | string)[]) {
  mkdirSync(root.runs, { recursive: true });
  records.forEach((record, index) => {
    const name = `2027-01-05-staging-proxy${index > 0 ? `.${index + 1}` : ''}.json`;
    writeFileSync(join(root.runs, name), typeof record === 'string' ? record : JSON.stringify(record));
  });
}

afterEach(() => {
  vi.useRealTimers();
  for (const path of [root.runs, root.inflight, join(root.home, 'quarantine')])
    rmSync(path, { recursive: true, force: true });
});

describe('each gate refuses with its reason', () => {
  test.each([
    [{ enabled: false }, 'enrolled', 'not enabled'],
    [{ enabled: 'yes' }, 'enrolled', 'true'],
    [{ owner_signoff: false }, 'owner_signoff', 'platform-team'],
    [{ owner_signoff: 'true' }, 'owner_signoff', 'platform-team'],
    [{ system: 'HashiCorp Vault' }, 'hard_deny', 'secrets manager'],
    [{ system: 'vault', owner_signoff: false }, 'owner_signoff', 'signed off'],
    [
      { inject: null, restore: null, fault_check: null, fault: { type: 'systemd', unit: 'vault' } },
      'hard_deny',
      'fault.unit',
    ],
    [{ probe: 'absent' }, 'probe', 'unknown'],
    [{ restore: { name: 'start', run: ['./missing.sh'] } }, 'actions', 'start'],
  ])('%j', async (overrides, gate, words) => {
    arrange({}, overrides);
    expect(await refusalOf()).toMatchObject(refused(gate, words));
  });

  test('enrolled suggests the nearest id, and points to the guide when there is none', async () => {
    expect(await refusalOf('staging-prxy')).toMatchObject(refused('enrolled', 'Did you mean staging-proxy?'));
    smith.enroll();
    expect(await refusalOf()).toMatchObject(refused('enrolled', 'review-resilience/smith/README.md'));
  });

  test('kill_switch comes before everything, even when it is empty and the registry is broken', async () => {
    smith.write('KILL_SWITCH', '');
    smith.write('registry.yaml', 'targets: [');
    expect(await refusalOf('unheard-of')).toMatchObject(refused('kill_switch', 'smith resume'));
  });

  test('concurrency refuses a stranded run, also when its marker is garbled', async () => {
    markInflight(root, 'other', 'other-1');
    expect(await refusalOf()).toMatchObject(refused('concurrency', 'smith recover'));
    smith.write('.inflight', 'garbled');
    expect(await refusalOf()).toMatchObject(refused('concurrency', 'smith recover'));
  });

  test("business_hours are those of the target's zone", async () => {
    vi.useFakeTimers({ toFake: ['Date'], now: Date.parse('2027-01-08T21:00:00Z') });
    arrange({}, { business_hours_only: true, timezone: 'America/New_York' });
    expect(await refusalOf()).toBeNull();
    arrange({}, { business_hours_only: true, timezone: 'Pacific/Auckland' });
    expect(await refusalOf()).toMatchObject(refused('business_hours', 'Pacific/Auckland'));
  });

  test('blackout covers now and the longest that the run could take, and a malformed file covers always', async () => {
    const window = (from: number) =>
      smith.write(
        'blackout.yaml',
        JSON.stringify({ windows: [{ name: 'freeze', start: hoursFromNow(from), end: hoursFromNow(9) }] }),
      );
    window(-1);
    expect(await refusalOf()).toMatchObject(refused('blackout', 'in force'));
    window(0.03);
    expect(await refusalOf()).toMatchObject(refused('blackout', 'begins at'));
    window(1);
    expect(await refusalOf()).toBeNull();
    smith.write('blackout.yaml', 'windows: [');
    expect(await refusalOf()).toMatchObject(refused('blackout', 'malformed'));
  });

  test('cooldown counts injections, and not runs that stopped before one', async () => {
    arrange({}, { cooldown_seconds: 7200 });
    saveRecords(baseRecord({ verdict: 'ABORTED', abort_reason: 'unhealthy_baseline', restore_confirmed: null }));
    expect(await refusalOf()).toBeNull();
    saveRecords(baseRecord());
    expect(await refusalOf()).toMatchObject(refused('cooldown', 'Try again in'));
  });

  test('quarantine refuses when its state cannot be read', async () => {
    mkdirSync(join(root.home, 'quarantine'));
    smith.write('quarantine/staging-proxy.json', '{');
    expect(await refusalOf()).toMatchObject({ gate: 'quarantine' });
  });
});

describe('staging_pass', () => {
  const enrollProd = (overrides = {}) =>
    smith.enroll(
      world.target(),
      world.target({ id: 'prod-proxy', env: 'prod', staging_twin: 'staging-proxy', ...overrides }),
    );
  const failed = baseRecord({
    verdict: 'FAIL',
    alert: { fired: false, within_sla: false, source: 'snapshot', elapsed_s: null },
    timestamp: hoursFromNow(-0.5),
  });

  test.each([
    ['no record', []],
    ['a FAIL', [failed]],
    ['a damaged PASS', [JSON.stringify(baseRecord()).slice(0, -9)]],
  ])('%s does not unlock prod', async (_, records) => {
    enrollProd();
    saveRecords(...records);
    expect(await refusalOf('prod-proxy')).toMatchObject(refused('staging_pass', 'smith run staging-proxy'));
  });

  test('a PASS with recovery unconfirmed refuses every run, and does not unlock prod once it is mended', async () => {
    enrollProd();
    saveRecords(baseRecord({ restore_confirmed: false }));
    expect(await refusalOf('staging-proxy')).toMatchObject(refused('concurrency', 'NOT RESTORED'));
    expect((await smith.cli('recover', '--mended', '--reason', 'started by hand')).code).toBe(0);
    expect(await refusalOf('prod-proxy')).toMatchObject(refused('staging_pass', 'smith run staging-proxy'));
  });

  test('a PASS does, with a warning if a later run was not one', async () => {
    enrollProd();
    saveRecords(baseRecord(), failed);
    const { gates, refusal } = (await preview(root, 'prod-proxy')).preflight;
    expect(refusal).toBeNull();
    expect(gates).toContainEqual(
      expect.objectContaining({ gate: 'staging_pass', warning: expect.stringContaining('not a PASS') }),
    );
  });

  test('with a maximum age, the latest run must be a fresh PASS of the present definition', () => {
    enrollProd({ staging_pass_max_age_days: 7 });
    const [twin, prod] = loadRegistry(root).targets;
    const current = definitionHash(twin!);
    const proof = (hours: number, hash = current) =>
      baseRecord({ timestamp: hoursFromNow(-hours), timeline: {}, definition_hash: hash });
    const check = (records: object[], damaged: string[] = []) =>
      stagingPassCheck(cardOf(prod!), { records: records as never, definitionHash: current, damaged }, Date.now());
    expect(check([proof(1)]).passed).toBe(true);
    expect(check([proof(8 * 24)]).detail).toContain('over 7 days ago');
    expect(check([proof(1, 'older')]).detail).toContain('present definition');
    expect(check([proof(1), failed]).passed).toBe(false);
    expect(check([proof(1)], ['runs/x.json']).passed).toBe(false);
  });
});

describe('from the command line', () => {
  test('a dry run shows the gates and the card, and runs and writes nothing', async () => {
    const files = () => readdirSync(root.dir, { recursive: true });
    const before = files();
    const { code, stdout } = await smith.cli('dry-run', 'staging-proxy');
    expect(code).toBe(0);
    expect(stdout).toMatch(/Preflight: staging-proxy \[staging\] \(DRY RUN\)[^]*\[✓\] quarantine[^]*Abort when/);
    expect([files(), world.calls()]).toEqual([before, []]);
  });

  test('a dry run refuses as a run does, and only the run leaves an audit line', async () => {
    arrange({}, { owner_signoff: false });
    const earlier = smith.audit().length;
    const [dry, live] = [
      await smith.cli('dry-run', 'staging-proxy', '--json'),
      await smith.cli('run', 'staging-proxy', '--json'),
    ];
    expect([dry.code, live.code]).toEqual([5, 5]);
    expect(dry.json).toEqual(live.json);
    expect(smith.audit().slice(earlier)).toMatchObject([{ event: 'refusal', gate: 'owner_signoff' }]);
    expect([smith.records(), world.calls()]).toEqual([[], []]);
  });

  test('a bad entry exits 2 with its line, and blocks that target only', async () => {
    smith.enroll(world.target(), world.target({ id: 'typo', expects_failovr: true }));
    const { code, stderr } = await smith.cli('run', 'typo');
    expect(code).toBe(2);
    expect(stderr).toMatch(/registry\.yaml:\d+.*expects_failover/);
    expect(await refusalOf()).toBeNull();
  });

  test.each([
    ['run'],
    ['rnu', 'x'],
    ['up', '--port', 'many'],
    ['resume'],
    ['run', 'x', '--detach', '--junit', 'x.xml'],
  ])('bad usage exits 2: %s', async (...args) => {
    const { code, json, stderr } = await smith.cli(...args, '--json');
    expect([code, typeof json.error]).toEqual([2, 'string']);
    expect(stderr).not.toMatch(/\n\s+at /);
  });

  test('status follows each edit of the registry, and names a damaged record', async () => {
    const status = async () => (await smith.cli('status', '--json')).json;
    expect(await status()).toMatchObject({ in_flight: null, targets: [{ owner_signoff: true, last_verdict: null }] });
    arrange({}, { owner_signoff: false });
    saveRecords(baseRecord(), '{');
    expect(await status()).toMatchObject({
      targets: [{ owner_signoff: false, last_verdict: 'PASS' }],
      damage: [{ path: expect.stringContaining('.2.json') }],
    });
  });

  test('abort works with broken YAML and no engine, and resume lifts it with an audit line', async () => {
    smith.write('registry.yaml', 'targets: [');
    expect((await smith.cli('abort', '--reason', 'fire \x1b[2J drill')).code).toBe(0);
    expect((await smith.cli('--json')).json.kill_switch).toEqual({ engaged: true, reason: 'fire [2J drill' });
    expect((await smith.cli('resume', '--reason', 'over')).code).toBe(0);
    expect(smith.audit().slice(-2)).toMatchObject([
      { event: 'kill_switch_engaged' },
      { event: 'kill_switch_lifted', reason: 'over' },
    ]);
  });
});
