import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeEach, describe, expect, test } from 'vitest';
import { newRunId, startDay } from '../../../src/client.js';
import { readDay } from '../../../src/game-days/day-file.js';
import { turnWords } from '../../../src/game-days/day-words.js';
import type { Day, DayStatus } from '../../../src/game-days/day.js';
import { saveHistory } from '../../support/releases.js';
import { startSlack } from '../../support/slack.js';
import { useStage } from '../../support/stage.js';
import { until } from '../../support/wait.js';

const slack = await startSlack();
const { smith, world } = await useStage({ env: slack.env });
afterAll(() => slack.stop());
beforeEach(() => void (slack.messages.length = 0));

const enroll = (...targets: Record<string, unknown>[]) => smith.enroll(...targets.map((keys) => world.target(keys)));
const summary = (day: Day) => day.turns.map(turnWords);
const dayIn = (phase: DayStatus['phase']) =>
  until(`the day to be ${phase}`, () => (readDay(smith.root)?.phase === phase ? readDay(smith.root) : undefined));
const begin = (...targets: string[]) => startDay(smith, newRunId('game-day'), { targets, requested_by: 'ana' });

test('a game day has one announcement, approval and result, and goes on after a FAIL or a refusal', async () => {
  const prod = { env: 'prod', blast_radius: 'low', tags: 'edge' };
  smith.enroll(
    world.target({ id: 'prod-edge', staging_twin: 'edge', approvers: ['ben', 'cleo'], ...prod }),
    // The monitor has no alert for this id.
    { ...world.target({ tags: 'edge', alert_sla_seconds: 1, late_grace_seconds: 0 }), id: 'silent' },
    world.target({ id: 'unsigned', tags: 'edge', owner_signoff: false }),
    world.target({ id: 'edge', tags: 'edge', blast_radius: 'low', approvers: ['cleo', 'dan'] }),
  );
  const dry = await smith.cli('dry-run', '--tag', 'edge', '--prod', '--json');
  expect([dry.code, dry.json.longest_seconds]).toEqual([5, expect.closeTo(4 * 150.2)]);
  expect(dry.json.runs).toMatchObject([
    { target: 'edge', outcome: 'ready' },
    { target: 'prod-edge', if_passed: 'edge' },
    { target: 'silent', outcome: 'ready' },
    { target: 'unsigned', gate: 'owner_signoff' },
  ]);

  const junit = join(smith.root.dir, 'day.xml');
  const running = smith.cli('run', '--tag', 'edge', '--prod', '--yes', '--json', '--junit', junit);
  const { id } = await dayIn('awaiting_approval');
  const day = smith.client.workflow.getHandle(id);
  await day.signal('approve', 'ben');
  expect([(await smith.cli('approve', '--by', 'cleo')).code]).toEqual([0]);

  const { code, json } = await running;
  expect(json.runs).toMatchObject([
    { target: 'edge', verdict: 'PASS', approved_by: 'cleo', announced: 'slack', game_day: id },
    { target: 'prod-edge', verdict: 'PASS', approved_by: 'cleo' },
    { target: 'silent', verdict: 'FAIL' },
    { target: 'unsigned', outcome: 'refused', gate: 'owner_signoff' },
  ]);
  expect([code, json.runs.slice(0, 3)]).toEqual([3, expect.arrayContaining(smith.records())]);
  expect(world.calls().join(' ')).toBe('inject restore inject restore inject restore');
  expect(slack.messages.map(({ text }) => text)).toEqual([
    expect.stringMatching(/Game day starting[^]*1\. edge[^]*2\. prod-edge/),
    expect.stringMatching(/2 PASS, 1 FAIL, 1 refused[^]*Audit head/),
  ]);
  expect(smith.audit()).toContainEqual(expect.objectContaining({ event: 'approval_refused', run_id: id, by: 'ben' }));
  expect(readFileSync(junit, 'utf8').match(/<testsuite /g)).toHaveLength(4);
  expect(await smith.cli('watch', '--json')).toMatchObject({ code, json });
  await saveHistory(smith.client, id, 'game-day-approved');
});

test('a day covers only what it listed, and only the runs that it starts', async () => {
  const low = { blast_radius: 'low' };
  enroll({ id: 'edited', ...low }, { id: 'raised' }, { id: 'broken' }, { id: 'kept', ...low });
  const day = await begin('edited', 'raised', 'broken', 'added', 'kept');
  const { turns } = await dayIn('awaiting_approval');
  const forge = (workflowId: string) =>
    smith.client.workflow.execute('experiment', {
      workflowId,
      taskQueue: 'smith',
      args: [{ target: 'kept', game_day: day.workflowId, approved_by: 'ben' }],
    });
  expect(await forge(`${day.workflowId}-other`)).toMatchObject({ gate: 'concurrency' });
  expect((await (await begin('kept', 'raised')).result()).ending).toMatchObject({ gate: 'concurrency' });

  enroll(
    { id: 'edited', ...low, inject: world.action('edited') },
    { id: 'raised', blast_radius: 'high' },
    { id: 'broken', tgas: [] },
    { id: 'added' },
    { id: 'kept', ...low, owner: 'another-team' },
  );
  await day.signal('approve', 'ben');
  const refused = 'refused (game_day)';
  expect(summary(await day.result())).toEqual([refused, refused, 'refused (enrolled)', refused, 'PASS']);
  expect(await forge(turns[0]!.run_id)).toMatchObject({ gate: 'game_day' });
  expect(world.calls()).toEqual(['inject', 'restore']);
});

test('a prod target is refused when its twin has just failed, whatever the twin did before', async () => {
  const failing = { id: 'edge', alert_sla_seconds: 1, late_grace_seconds: 0 };
  enroll(failing, { id: 'prod-edge', env: 'prod', staging_twin: 'edge' });
  expect(smith.records()).toContainEqual(expect.objectContaining({ target: 'edge', verdict: 'PASS' }));
  world.set({ alert: 'never' });
  expect(summary(await (await begin('prod-edge', 'edge')).result())).toEqual(['FAIL', 'refused (staging_pass)']);
});

describe('no further run starts', () => {
  beforeEach(() => enroll({ id: 'first', min_hold_seconds: 80 }, { id: 'second', blast_radius: 'trivial' }));
  const faultIsLive = () => until('the fault', world.isFaulty);

  test('after a critical finding', async () => {
    world.set({ service: 'down' });
    const day = await (await begin('first', 'second')).result();
    expect([summary(day), day.ending?.reason]).toEqual([
      ['ABORTED (blast_radius_exceeded)', 'not run'],
      expect.stringContaining('critical'),
    ]);
  });

  test('after Ctrl-C, which waits for the restore', async () => {
    const running = smith.spawn('run', 'first', 'second', '--yes', '--json');
    await faultIsLive();
    running.child.kill('SIGINT');
    const { code, json } = await running.done;
    expect([code, world.calls()]).toEqual([4, ['inject', 'restore']]);
    expect(json.runs).toMatchObject([{ abort_reason: 'cancelled', restore_confirmed: true }, { gate: 'game_day' }]);
  });

  test.each(['the day', 'its run'])('after %s is terminated, and the fault is undone', async (which) => {
    const { workflowId } = await begin('first', 'second');
    await faultIsLive();
    await smith.client.workflow.getHandle(which === 'the day' ? workflowId : `${workflowId}-first`).terminate();
    const { turns } = await dayIn('done');
    expect(turns).toMatchObject([{ result: { verdict: 'ABORTED', restore_confirmed: true } }, { result: null }]);
    expect(world.calls()).toEqual(['inject', 'restore']);
  });

  test('after a decline, or a kill while the day waits for approval', async () => {
    enroll({ id: 'first' }, { id: 'second', blast_radius: 'low' });
    const declined = await begin('first', 'second');
    await dayIn('awaiting_approval');
    await declined.signal('decline', 'ben');
    expect((await declined.result()).ending).toMatchObject({ outcome: 'declined', exit_code: 5 });

    const killed = await begin('first', 'second');
    await dayIn('awaiting_approval');
    await smith.client.workflow.getHandle('smith-control').signal('kill');
    expect([(await killed.result()).ending?.gate, world.calls()]).toEqual(['kill_switch', []]);
    rmSync(smith.root.killSwitch, { force: true });
  });
});
