import { execFileSync, spawn } from 'node:child_process';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { approvalStatement } from '../../../src/approvals/statements.js';
import type { RunRecord } from '../../../src/evidence/record.js';
import { checkSignedRecords } from '../../../src/evidence/signed-records.js';
import { resultOf } from '../../../src/run/run-request.js';
import { Installation } from '../../support/installation.js';
import { Keys } from '../../support/keys.js';
import { findProgram, has } from '../../support/programs.js';
import { saveHistory } from '../../support/releases.js';
import { until } from '../../support/wait.js';
import { World } from '../../support/world.js';

describe.skipIf(!has('ssh-keygen', 'ssh-agent', 'chromium'))('a target with signed_approval', () => {
  let smith: Installation;
  let world: World;
  let keys: Keys;
  const signed = (keys = {}) => world.target({ blast_radius: 'low', signed_approval: true, ...keys });

  beforeAll(async () => {
    keys = new Keys('ana', 'ben', 'stranger');
    [smith, world] = [await Installation.create({ env: { SSH_AUTH_SOCK: undefined } }), await World.start()];
    await smith.up();
  });
  beforeEach(() => {
    world.reset();
    smith.enroll(signed());
    smith.write('allowed_signers', keys.line('ana') + keys.line('ben'));
  });
  afterAll(async () => {
    await smith?.close();
    await world?.close();
    keys?.remove();
  });

  async function requested(...targets: string[]) {
    const { json } = await smith.cli('run', ...targets, '--key', keys.file('ana'), '--yes', '--detach', '--json');
    await smith.phase(json.run_id, 'awaiting_approval');
    return smith.client.workflow.getHandle(json.run_id);
  }
  const refusalsOf = (id: string) =>
    smith.audit().filter(({ event, run_id }) => event === 'approval_refused' && run_id === id);

  test('refuses a request that is unsigned, by an unknown key, or only says that it is scheduled', async () => {
    const unsigned = await smith.cli('run', 'staging-proxy', '--yes', '--json');
    expect([unsigned.code, unsigned.json]).toMatchObject([
      5,
      { gate: 'approval', reason: expect.stringContaining('--key') },
    ]);
    const unknown = await smith.cli('run', 'staging-proxy', '--yes', '--json', '--key', keys.file('stranger'));
    expect([unknown.code, unknown.json.reason]).toEqual([5, expect.stringContaining('not in allowed_signers')]);
    expect((await smith.cli('run', 'staging-proxy', '--yes', '--key', keys.file('absent'))).code).toBe(2);

    smith.enroll(signed({ blast_radius: 'trivial', schedule: { cron: '0 0 29 2 *' } }));
    const args = [{ target: 'staging-proxy', requested_by: 'schedule', scheduled: true }];
    const claimed = await smith.client.workflow.execute('experiment', {
      workflowId: 'claimed',
      taskQueue: 'smith',
      args,
    });
    expect([claimed.gate, world.calls()]).toEqual(['approval', []]);
    expect(smith.audit().filter(({ event }) => event === 'refusal')).toHaveLength(3);
  });

  test("refuses every approval but a second person's, which works when pasted into Temporal's UI", async () => {
    const run = await requested('staging-proxy');
    const id = run.workflowId;
    const { to_sign, link } = await smith.status(id);
    const { definitions, execution } = to_sign!;
    for (const statement of [
      approvalStatement({ id: 'another-run', definitions }, execution),
      approvalStatement({ id, definitions: [{ ...definitions[0]!, definition_hash: '0'.repeat(64) }] }, execution),
    ])
      await run.signal('approve', { by: 'ben', signature: keys.sign('ben', statement) });
    await until('both to be refused', () => refusalsOf(id).length === 2);
    for (const key of [['--key', keys.file('stranger')], ['--key', keys.file('ana')], []])
      expect((await smith.cli('approve', '--by', 'ben', ...key)).code).toBe(5);
    expect(refusalsOf(id).map(({ reason }) => reason)).toEqual(
      [/another run/, /another run/, /not in allowed_signers/, /Whoever requested/, /must be signed/].map((why) =>
        expect.stringMatching(why),
      ),
    );

    const payload = (await smith.cli('approve', '--print', '--key', keys.file('ben'), '--reason', 'quiet hour')).stdout;
    expect([(await smith.status(id)).phase, world.calls()]).toEqual(['awaiting_approval', []]);
    const browser = await chromium.launch({ executablePath: findProgram('chromium') });
    onTestFinished(() => browser.close());
    const page = await browser.newPage({ permissions: ['clipboard-read', 'clipboard-write'] });
    page.setDefaultTimeout(90_000);
    await page.route(
      (url) => url.hostname !== '127.0.0.1',
      (route) => route.abort(),
    );
    await page.goto(link!);
    const card = await until('the card', async () => {
      const texts = await Promise.all(page.frames().map((frame) => frame.locator('body').innerText()));
      return texts.find((text) => text.includes('Waiting for approval'));
    });
    expect(card).toMatch(/smith approve --print[^]*Last of 5 ignored signals/);
    await page.getByRole('button', { name: 'More Actions' }).click();
    await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
    const dialog = page.getByRole('dialog', { name: 'Send a Signal' });
    await dialog.getByRole('button', { name: 'Select a signal' }).click();
    await dialog.getByText('approve', { exact: true }).click();
    await dialog.locator('.cm-content').click();
    await page.evaluate((text) => navigator.clipboard.writeText(text), payload);
    await page.keyboard.press('Control+V');
    // The editor lays the JSON out anew when it loses the focus, which moves the button.
    await dialog.locator('.cm-content').blur();
    await dialog.getByRole('button', { name: 'Submit' }).click();

    const answered = await until('the answer', async () => {
      const status = await smith.status(id);
      return (status.approved_by !== null || status.ignored!.count > 5) && status;
    });
    expect(answered).toMatchObject({ approved_by: 'ben', ignored: { count: 5 } });
    expect(resultOf(await run.result())).toMatchObject({
      verdict: 'PASS',
      requested_by: 'ana',
      approved_by: 'ben',
      signatures: { request: { by: 'ana' }, approval: { by: 'ben' } },
    });
    await saveHistory(smith.client, id, 'experiment-signed');
  });

  test('signs a whole game day with the key that the agent holds', async () => {
    const env = { SSH_AUTH_SOCK: keys.file('agent') };
    const agent = spawn('ssh-agent', ['-D', '-a', env.SSH_AUTH_SOCK], { stdio: 'ignore' });
    onTestFinished(() => void agent.kill());
    await until('the agent', () => existsSync(env.SSH_AUTH_SOCK));
    execFileSync('ssh-add', ['-q', keys.file('stranger'), keys.file('ben')], { env: { ...process.env, ...env } });

    smith.enroll(signed({ id: 'first' }), world.target({ id: 'second' }));
    const day = await requested('first', 'second');
    const approved = await smith.spawnWith(env, ['approve', '--json']).done;
    expect(approved.json).toEqual({ run_id: day.workflowId, decision: 'approve', by: 'ben' });
    const each = { verdict: 'PASS', requested_by: 'ana', signatures: { approval: { by: 'ben' } } };
    expect((await smith.cli('watch', day.workflowId, '--json')).json.runs).toMatchObject([each, each]);
  });

  test('injects nothing in a signed game day whose script was replaced while it waited', async () => {
    smith.enroll(signed({ id: 'first' }), world.target({ id: 'second' }));
    const day = await requested('first', 'second');
    appendFileSync(world.path('action.sh'), '# replaced\n');
    expect((await smith.cli('approve', '--key', keys.file('ben'))).code).toBe(0);
    const each = { gate: 'game_day', reason: expect.stringContaining(': its scripts. ') };
    expect((await smith.cli('watch', day.workflowId, '--json')).json.runs).toMatchObject([each, each]);
    expect(world.calls()).toEqual([]);
  });

  test('needs the approver alone on a schedule, and no signature to decline', async () => {
    smith.enroll(signed({ schedule: { cron: '*/3 * * * * *' } }));
    await smith.cli('schedule', 'sync');
    const inFlight = async () => (await smith.cli('status', '--json')).json.in_flight;
    const { run_id } = await until('the run to wait', async () => {
      const run = await inFlight();
      return run?.phase === 'awaiting_approval' && run;
    });
    await smith.cli('schedule', 'pause');
    expect((await smith.cli('approve', '--key', keys.file('ana'))).code).toBe(0);
    expect(resultOf(await smith.client.workflow.getHandle(run_id).result())).toMatchObject({
      verdict: 'PASS',
      requested_by: 'schedule',
      signatures: { request: null, approval: { by: 'ana' } },
    });

    const run = await requested('staging-proxy');
    await run.signal('decline');
    expect(await run.result()).toMatchObject({ outcome: 'declined' });
  });

  test('leaves records that verify once the keys are off the list, and not with a signature changed or moved', async () => {
    smith.write('allowed_signers', '');
    expect((await smith.cli('verify', '--json')).json).toMatchObject({ ok: true, signed_records: 4 });
    for (const format of ['html', 'md']) {
      await smith.cli('report', '--format', format, '--out', keys.file(format));
      expect(readFileSync(keys.file(format), 'utf8')).toContain('approved by ben (signed, SHA256:');
    }

    const records = smith.records();
    const single = records.find(({ game_day, signatures }) => !game_day && signatures?.request)!;
    const ofDay = records.find(({ game_day }) => game_day)!;
    const { request, approval } = single.signatures!;
    const forgeries: Partial<RunRecord>[] = [
      { signatures: ofDay.signatures },
      {
        signatures: ofDay.signatures,
        game_day: ofDay.game_day,
        target: ofDay.target,
        definition_hash: ofDay.definition_hash,
      },
      { definition_hash: '0'.repeat(64) },
      { approved_by: 'cleo' },
      { signatures: { request, approval: null }, approved_by: null },
      { signatures: { request, approval: { ...approval!, signature: request!.signature } } },
      { signatures: { request, approval: { ...approval!, signature: keys.sign('ana', approval!.statement) } } },
    ];
    const files = [{}, ...forgeries].map((changes, index) => ({ path: `${index}`, record: { ...single, ...changes } }));
    const { signed, damage } = checkSignedRecords(files);
    expect([signed, damage.map(({ path }) => path).join('')]).toEqual([1, '1234567']);
  });
});
