import { appendFileSync, writeFileSync } from 'node:fs';
import { afterAll, beforeEach, describe, expect, test } from 'vitest';
import { resultOf } from '../../../src/run/run-request.js';
import { startSlack } from '../../support/slack.js';
import { useStage } from '../../support/stage.js';
import { until } from '../../support/wait.js';

const slack = await startSlack();
const { smith, world, arrange, run, liveFault } = await useStage({ env: slack.env });
afterAll(() => slack.stop());
beforeEach(() => {
  slack.messages.length = 0;
  delete slack.failures['chat.postMessage'];
});

async function waitingRun(overrides = {}) {
  arrange({}, { blast_radius: 'medium', ...overrides });
  const runId = await smith.start('staging-proxy');
  await until('the run to wait', () => smith.journalPhase(runId) === 'awaiting_approval');
  const handle = smith.client.workflow.getHandle(runId);
  return { runId, handle, result: async () => resultOf(await handle.result()) };
}

describe('the announcement', () => {
  test('needs --yes where there is no terminal', async () => {
    const { code, stderr } = await smith.cli('run', 'staging-proxy');
    expect([code, slack.messages, world.calls()]).toEqual([2, [], []]);
    expect(stderr).toContain('--yes');
  });

  test('refuses the run if it cannot be posted', async () => {
    slack.failures['chat.postMessage'] = 'not_in_channel';
    const { code, json } = await run();
    expect([code, json.gate, world.calls()]).toEqual([5, 'announcement', []]);
    expect(smith.audit().at(-1)).toMatchObject({ event: 'refusal', gate: 'announcement' });
  });

  test('may fail at the close without changing the result', async () => {
    const { runId } = await waitingRun();
    slack.failures['chat.postMessage'] = 500;
    await smith.cli('approve');
    expect((await smith.cli('watch', runId)).code).toBe(0);
  });
});

describe('approval', () => {
  test('is awaited with no activity running, so that there is no heartbeat for Temporal Cloud to bill', async () => {
    const { handle, result } = await waitingRun();
    await until('the run to be quiet', async () => {
      const { pendingActivities, pendingWorkflowTask } = (await handle.describe()).raw;
      return !pendingWorkflowTask && pendingActivities?.length === 0;
    });
    await handle.signal('approve');
    expect((await result()).verdict).toBe('PASS');
  });

  test('ignores a signal that is early or malformed, and a decline leaves an audit line and no record', async () => {
    arrange({}, { blast_radius: 'low' });
    const handle = await smith.client.workflow.signalWithStart('experiment', {
      workflowId: 'by hand/../x',
      taskQueue: 'smith',
      args: ['staging-proxy'],
      signal: 'approve',
    });
    const runId = handle.workflowId;
    await smith.phase(runId, 'awaiting_approval');
    for (const payload of [42, ['reviewer'], { by: 7 }, { approve: false }]) await handle.signal('approve', payload);
    await smith.client.workflowService.signalWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: runId },
      signalName: 'approve',
      input: { payloads: [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('{not json') }] },
    });
    expect(await smith.status(runId)).toMatchObject({ phase: 'awaiting_approval', ignored: { count: 6 } });

    await smith.cli('decline', runId, '--by', 'reviewer', '--reason', 'not today');
    expect(await handle.result()).toMatchObject({ outcome: 'declined', reason: 'Declined by reviewer: not today' });
    expect((await smith.cli('watch', runId)).code).toBe(5);
    expect(smith.audit().filter((line) => line.event === 'approval_refused' && line.run_id === runId)).toHaveLength(6);
    expect(smith.audit()).toContainEqual(expect.objectContaining({ event: 'decline', run_id: runId }));
    expect([smith.records().filter((record) => record.run_id === runId), world.calls()]).toEqual([[], []]);
  });

  test('that does not come in time is a decline', async () => {
    const { code, json } = await run({}, { blast_radius: 'high', approval_timeout_seconds: 0.3 });
    expect([code, json.outcome, world.calls()]).toEqual([5, 'declined', []]);
  });

  test('with a list of approvers must name one of them, other than the requester', async () => {
    const requester = smith.records()[0]!.requested_by;
    const { handle, result } = await waitingRun({ approvers: ['reviewer', requester] });
    await handle.signal('approve');
    expect(await smith.cli('approve', '--by', 'stranger')).toMatchObject({
      code: 5,
      stderr: expect.stringContaining('reviewer'),
    });
    expect(await smith.cli('approve')).toMatchObject({ code: 5, stderr: expect.stringContaining('requested') });
    const refused = smith.audit().filter(({ event }) => event === 'approval_refused');
    expect(refused.slice(-3).map(({ by }) => by)).toEqual(['unnamed', 'stranger', requester]);
    await handle.signal('approve', 'Reviewer');
    expect(await result()).toMatchObject({ verdict: 'PASS', approved_by: 'Reviewer' });
  });

  test('is followed by the gates again: a withdrawn sign-off refuses', async () => {
    const { handle, result } = await waitingRun();
    smith.enroll(world.target({ owner_signoff: false }));
    await handle.signal('approve');
    expect([await result(), world.calls()]).toMatchObject([{ gate: 'owner_signoff' }, []]);
  });

  const editScript = () => appendFileSync(world.path('action.sh'), '# edited\n');
  const asked = { blast_radius: 'medium', approvers: ['ana', 'ben'] };
  const enrolling = (keys: object) => () => smith.enroll(world.target({ ...asked, ...keys }));

  test.each([
    ['its approvers', enrolling({ approvers: ['ana'] })],
    ['its blast_radius (from medium to high)', enrolling({ blast_radius: 'high' })],
    ['its signed_approval', enrolling({ signed_approval: true })],
    ['its definition', enrolling({ inject: world.action('edited') })],
    ['its scripts', editScript],
  ])('is void after a change to %s', async (what, change) => {
    const { handle, result } = await waitingRun(asked);
    change();
    await handle.signal('approve', 'ben');
    const refusal = { gate: 'approval', reason: expect.stringContaining(`: ${what}. `) };
    expect([await result(), world.calls()]).toMatchObject([refusal, []]);
  });

  test('is void after a change that comes as late as the second baseline', async () => {
    // The probe edits the script at its second read after the approval.
    const probe = 'if [ -e "$1" ]; then echo >>"$1"; [ $(wc -l <"$1") = 2 ] && echo "#" >>"$2"; fi; exit 0';
    const run = ['sh', '-c', probe, 'probe', world.path('reads'), world.path('action.sh')];
    const { handle, result } = await waitingRun({ service_probe: { type: 'command', run }, baseline_samples: 3 });
    writeFileSync(world.path('reads'), '');
    await handle.signal('approve');
    const aborted = { verdict: 'ABORTED', finding_id: null, reasons: [expect.stringContaining(': its scripts. ')] };
    expect([await result(), world.calls()]).toMatchObject([aborted, []]);
  });

  test('is followed by the baseline again', async () => {
    const { handle, result } = await waitingRun();
    world.set({ service: 'always_down' });
    await handle.signal('approve');
    expect([await result(), world.calls()]).toMatchObject([{ abort_reason: 'unhealthy_baseline' }, []]);
  });

  test('with nothing waiting is an error', async () => {
    expect((await smith.cli('approve')).code).toBe(2);
    expect((await smith.cli('approve', 'no-such-run')).code).toBe(2);
  });
});

test('a PASS outlasts what its own actions write and a new script, and not an edit of what it read', async () => {
  for (const name of ['history.txt', 'restored.txt', 'nodes.txt']) smith.write(name, '');
  const logging = (verb: string, log: string) => ({
    name: verb,
    run: ['sh', '-c', `cat nodes.txt; date >>${log}; ${world.path('action.sh')} ${verb}`],
  });
  const actions = { inject: logging('inject', 'history.txt'), restore: logging('restore', 'restored.txt') };
  const due = async () => (await smith.cli('due', '--json')).stdout;
  expect((await run({}, actions)).code).toBe(0);
  writeFileSync(world.path('new.sh'), '#!/bin/sh\n');
  expect(await due()).not.toContain('staging-proxy');
  smith.write('nodes.txt', 'node-b');
  expect(await due()).toContain('Its scripts have changed');
});

test('with files, a checkout under the fault takes neither the restore nor a probe away', async () => {
  const files = ['lib.sh'];
  const write = (text: string) => ['up.sh', 'undo.sh', ...files].forEach((name) => smith.write(name, text));
  const keys = {
    files,
    restore: { name: 'undo', run: ['sh', 'undo.sh'] },
    service_probe: { type: 'command', run: ['sh', 'up.sh'] },
  };
  expect((await run({}, keys)).json.gate).toBe('actions');
  write('. ./lib.sh');
  smith.write('lib.sh', `[ $0 = up.sh ] || ${world.path('action.sh')} restore`);
  const runId = await liveFault({}, keys);
  write('exit 1');
  await smith.client.workflow.getHandle(runId).cancel();
  expect(resultOf(await smith.outcome(runId))).toMatchObject({ abort_reason: 'cancelled', restore_confirmed: true });
  expect(world.calls()).toEqual(['inject', 'restore']);
});

// Last, since it leaves a run that is not recovered.
describe('a restore', () => {
  test('that fails twice and then works is confirmed', async () => {
    const { code, json } = await run({ restore: 'flaky' });
    expect([code, json.restore_confirmed, json.timeline.restore.attempts]).toEqual([0, true, 3]);
  });

  test.each(['fails', 'useless'] as const)(
    'that %s exits 6, escalates and blocks further runs until it is recovered',
    async (restore) => {
      const { code, json } = await run({ restore }, { restore_timeout_seconds: 1.5 });
      expect([code, json.restore_confirmed]).toEqual([6, false]);
      expect(smith.findings().find((text) => text.includes(json.finding_id))).toMatch(
        /severity: critical[^]*john-wick/,
      );
      expect(slack.messages.filter(({ text }) => text.includes('RECOVERY NOT CONFIRMED on'))).toHaveLength(1);
      expect((await smith.cli('run', 'staging-proxy', '--yes', '--json')).json.gate).toBe('kill_switch');
      expect((await smith.cli('status')).stdout).toContain('smith recover');
      expect((await smith.cli('recover')).code).toBe(6);

      world.set({ restore: 'works' });
      smith.enroll();
      expect([(await smith.cli('recover')).code, world.isFaulty()]).toEqual([0, false]);
      expect(smith.records().filter(({ run_id }) => run_id === json.run_id)).toEqual([json]);
      expect((await smith.cli('status', '--json')).json).toMatchObject({
        unrecovered: [],
        kill_switch: { engaged: true },
      });
    },
  );

  test('that fails is not confirmed by a probe that never saw the fault', async () => {
    const { code, json } = await run(
      { probe: 'blind', restore: 'fails' },
      { detect_sla_seconds: 0.3, late_grace_seconds: 0, restore_timeout_seconds: 0.5 },
    );
    expect([code, json.timeline.restore.detail]).toEqual([6, expect.stringContaining('only a fault_check')]);
  });
});
