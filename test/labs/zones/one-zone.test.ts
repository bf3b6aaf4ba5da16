import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import type { Recorded } from '../../../src/run/run-request.js';
import { saveEvidence, saveHistory } from '../../support/releases.js';
import { until } from '../../support/wait.js';
import type { Behaviour } from '../../support/world.js';
import { startEstate } from './estate.js';

const HOUR_MS = 3_600_000;
const estate = await startEstate({ dmz: -3 * HOUR_MS });
const { control, dmz } = estate;
const { smith } = control;

function arrange(behaviour: Partial<Behaviour> = {}, overrides: Record<string, unknown> = {}) {
  dmz.world.reset(behaviour);
  estate.enroll(dmz.target(overrides), control.target());
}

const run = () => smith.cli('run', dmz.id, '--yes', '--json');
const recordOf = async (runId: string) => ((await smith.outcome(runId)) as Recorded).record;

async function liveFault() {
  arrange({}, { min_hold_seconds: 80 });
  const runId = await smith.start(dmz.id);
  await smith.phase(runId, 'observing');
  return runId;
}

async function refusal(id = dmz.id) {
  const { code, json } = await smith.cli('dry-run', id, '--json');
  expect(code).toBe(5);
  return `${json.gate}: ${json.reason}`;
}

beforeAll(() => estate.up());
beforeEach(() => {
  arrange();
  for (const host of estate.hosts)
    for (const path of [host.smith.root.killSwitch, host.smith.root.blackout]) rmSync(path, { force: true });
});
afterAll(() => estate.close());

describe('a target in a zone whose clock is three hours behind', () => {
  it('passes there, and is recorded at control alone', async () => {
    const { code, stdout, stderr } = await smith.cli('run', dmz.id, '--yes');
    expect(code, stdout + stderr).toBe(0);
    expect(stderr).toMatch(/The zone dmz takes the baseline[^]*Injecting[^]*The probe turned after/);
    expect([dmz.world.calls(), control.world.calls()]).toEqual([['inject', 'restore'], []]);
    const [record] = smith.records();
    expect(record).toMatchObject({ verdict: 'PASS', restore_confirmed: true, zone: { name: 'dmz' } });
    expect(record!.zone!.clock_offset_ms / HOUR_MS).toBeCloseTo(-3, 1);
    expect(smith.audit().map(({ event }) => event)).toEqual(['inject', 'record']);
    expect((await smith.cli('verify')).code).toBe(0);
    await saveHistory(smith.client, record!.run_id, 'experiment-in-zone');
    for await (const call of smith.client.workflow.list({
      query: "WorkflowType='zoneCall' AND ExecutionStatus='Completed'",
    })) {
      await saveHistory(smith.client, call.workflowId, 'zone-call');
      break;
    }
    saveEvidence(smith.root, 'root-with-zone');
    expect(readdirSync(dmz.smith.root.home).sort()).toEqual([
      '.local',
      'act.sh',
      'config.yaml',
      'registry.yaml',
      'zones',
    ]);
  });

  it("times its cooldown on control's clock", async () => {
    arrange({}, { cooldown_seconds: 3600 });
    expect(await refusal()).toMatch(/^cooldown/);
  });

  it('is checked by doctor and listed, and nothing private has passed through Temporal', async () => {
    const { json } = await smith.cli('doctor', dmz.id, '--json');
    const own = json.checks.filter(({ target }: { target: string }) => target === dmz.id);
    expect(own[0]).toMatchObject({ name: 'zone', result: 'ok' });
    expect(own).toContainEqual(expect.objectContaining({ name: 'probe', result: 'ok' }));
    expect((await smith.cli('zone', 'list', '--json')).json.zones).toMatchObject([
      { zone: 'dmz', targets: 1, answers: true, registry_agrees: true, version: expect.stringMatching(/^\d/) },
    ]);

    let said = '';
    for await (const { workflowId, runId } of smith.client.workflow.list()) {
      const history = await smith.client.workflow.getHandle(workflowId, runId).fetchHistory();
      const payloads = JSON.stringify(history).matchAll(/"data":"([^"]*)"/g);
      said += [...payloads].map(([, data]) => Buffer.from(data!, 'base64').toString()).join('\n');
    }
    expect(said).toContain('script_digests');
    for (const secret of [new URL(dmz.world.url).host, dmz.world.dir, dmz.dir, control.dir, 'act.sh', 'WORLD'])
      expect(said).not.toContain(secret);
  });

  it('fails on a missing alert, and keeps the samples of an unhealthy baseline', async () => {
    arrange({ alert: 'never' }, { alert_sla_seconds: 2 });
    expect((await run()).code).toBe(3);
    arrange({ service: 'always_down' });
    expect((await run()).json).toMatchObject({ abort_reason: 'unhealthy_baseline', baseline: [{ status: 'up' }] });
    expect(dmz.world.calls()).toEqual([]);
  });

  it.each([
    ["control's kill switch", () => control.smith.write('KILL_SWITCH', ''), 'kill_switch'],
    ["the zone's own", () => dmz.smith.write('KILL_SWITCH', ''), 'kill_switch'],
    [
      'a blackout at control',
      () => smith.write('blackout.yaml', 'windows: [{name: x, start: 2000-01-01, end: 2100-01-01}]'),
      'blackout',
    ],
  ])('holds the one turn, and is ended by %s', async (_, veto, abort_reason) => {
    const runId = await liveFault();
    await expect(smith.start(control.id)).rejects.toThrow(/in flight/);
    veto();
    expect(await recordOf(runId)).toMatchObject({ verdict: 'ABORTED', abort_reason, restore_confirmed: true });
    expect(dmz.world.isFaulty()).toBe(false);
  });

  it('is restored again by "smith recover" at control', async () => {
    arrange({ restore: 'fails' }, { restore_timeout_seconds: 1 });
    expect((await run()).code).toBe(6);
    expect(existsSync(smith.root.killSwitch)).toBe(true);
    expect((await smith.cli('recover')).code).toBe(6);
    dmz.world.set({ restore: 'works' });
    expect((await smith.cli('recover', '--json')).json.recovered).toMatchObject([{ restore_confirmed: true }]);
    expect(dmz.world.isFaulty()).toBe(false);
    await smith.cli('resume', '--reason', 'recovered');
    expect((await smith.cli('dry-run', dmz.id)).code).toBe(0);
  });

  it('waits for its approval before the zone hears of the run', async () => {
    arrange({}, { blast_radius: 'low' });
    const runId = await smith.start(dmz.id);
    await smith.phase(runId, 'awaiting_approval');
    expect(dmz.smith.journal(runId)).toBeUndefined();
    await smith.client.workflow.getHandle(runId).signal('approve', 'sam');
    expect(await recordOf(runId)).toMatchObject({ verdict: 'PASS', approved_by: 'sam' });
  });
});

describe('before anything is injected', () => {
  it('refuses an unknown zone', async () => {
    arrange({}, { zone: 'dnz' });
    expect(await refusal()).toMatch(/^zone: There is no .*zones\/dnz.pub.*"smith zone init dnz" on the host of dnz/);
  });

  it('refuses an entry that differs, though only in who signed off', async () => {
    dmz.smith.enroll(dmz.target({ owner_signoff: false }));
    expect(await refusal()).toMatch(/^zone: The registry of the zone dmz defines dmz-proxy otherwise/);
    expect(await smith.cli('zone', 'list')).toMatchObject({ code: 1, stdout: expect.stringMatching(/dmz .* differs/) });
  });

  it('refuses scripts that differ', async () => {
    const script = join(dmz.smith.root.home, 'act.sh');
    const text = readFileSync(script, 'utf8');
    writeFileSync(script, `${text}# edited\n`);
    expect(await refusal().finally(() => writeFileSync(script, text))).toMatch(/^zone: The scripts of dmz-proxy/);
  });

  it("refuses while the zone's own kill switch is engaged", async () => {
    dmz.smith.write('KILL_SWITCH', '');
    expect(await refusal()).toMatch(/^zone: The zone dmz has a KILL_SWITCH of its own/);
  });

  it.each([
    [dmz, /did not sign with zones\/dmz.pub/],
    [control, /Commit zones\/control.pub at control, and pull it on the host of dmz/],
  ])('refuses a replaced key until it is pulled (%#)', async (host, advice) => {
    await host.smith.cli('zone', 'init', host.name, '--replace');
    expect(await refusal()).toMatch(advice);
    estate.shareKey(host);
    expect((await smith.cli('dry-run', dmz.id)).code).toBe(0);
  });
});

describe('a worker that is shut down', () => {
  it('restores first, and then its zone is refused and listed as silent', async () => {
    const runId = await liveFault();
    dmz.smith.worker.child.kill('SIGTERM');
    await dmz.smith.worker.done;
    expect(dmz.world.isFaulty()).toBe(false);
    expect((await smith.cli('zone', 'list', '--json')).json.zones).toMatchObject([
      {
        answers: false,
        last_answered_at: expect.any(String),
        problems: [expect.stringMatching(/smith worker --zone dmz/)],
      },
    ]);
    await dmz.startWorker();
    expect(await recordOf(runId)).toMatchObject({ verdict: 'ABORTED', restore_confirmed: true });
    await until('the turn to be free', async () => (await smith.cli('dry-run', dmz.id)).code === 0);
  });
});
