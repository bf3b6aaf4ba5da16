import { afterAll, beforeEach, describe, expect, test } from 'vitest';
import { resultOf } from '../../src/domain/run.js';
import { saveHistory } from '../support/releases.js';
import { startSlack } from '../support/slack.js';
import { useStage } from '../support/stage.js';
import { until } from '../support/wait.js';

const slack = await startSlack();
const { smith, world, arrange, run } = await useStage({ env: slack.env });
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
  test('comes before the fault and after the record, and users’ text stays text', async () => {
    const { code } = await run({}, { hypothesis: 'Tell <!channel> & <b>everyone</b>' });
    expect(code).toBe(0);
    expect(slack.messages.map(({ text }) => text)).toEqual([
      expect.stringMatching(/Experiment starting[^]*&lt;!channel&gt; &amp;[^]*Abort when/),
      expect.stringMatching(/PASS[^]*Audit head: [0-9a-f]{64}/),
    ]);
  });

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
  test('is not given by --yes, and runs the pinned actions whatever the registry says by then', async () => {
    const { runId, result } = await waitingRun();
    expect((await smith.cli('status', '--json')).json.in_flight).toMatchObject({
      run_id: runId,
      phase: 'awaiting_approval',
    });
    expect(world.calls()).toEqual([]);
    smith.enroll(
      world.target({ blast_radius: 'medium', inject: world.action('edited'), restore: world.action('edited') }),
    );
    expect((await smith.cli('approve', '--by', 'reviewer', '--reason', 'quiet hour')).code).toBe(0);
    expect(await result()).toMatchObject({ verdict: 'PASS', approved_by: 'reviewer' });
    expect(world.calls()).toEqual(['inject', 'restore']);
    expect(smith.audit()).toContainEqual(
      expect.objectContaining({ event: 'approval', run_id: runId, reason: 'quiet hour' }),
    );
    await saveHistory(smith.client, runId, 'experiment-approved');
  });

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
