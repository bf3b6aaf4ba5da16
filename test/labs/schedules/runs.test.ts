import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { schedulePrefix } from '../../../src/schedules/sync.js';
import { Installation } from '../../support/installation.js';
import { type LoopbackSlack, startSlack } from '../../support/slack.js';
import { until } from '../../support/wait.js';
import { World } from '../../support/world.js';

let slack: LoopbackSlack;
let world: World;
let smith: Installation;
let scheduled: string[] = [];

beforeAll(async () => {
  [slack, world] = await Promise.all([startSlack(), World.start()]);
  smith = await Installation.create({ env: slack.env });
  await smith.up();
});

afterAll(async () => {
  await smith?.close();
  await Promise.all([slack?.stop(), world?.close()]);
});

afterEach(pause);

/** Enrolls targets that are all due every third second, and syncs. */
async function schedule(ids: string[], settings = {}) {
  scheduled = ids;
  smith.enroll(...ids.map((id) => world.target({ id, schedule: { cron: '*/3 * * * * *' }, ...settings })));
  const { code, json } = await smith.cli('schedule', 'sync', '--json');
  expect([code, json.problems]).toEqual([0, []]);
}

/** Pauses every schedule, and waits for the runs that they started. */
async function pause() {
  expect((await smith.cli('schedule', 'pause')).code).toBe(0);
  for (const id of scheduled) {
    const handle = smith.client.schedule.getHandle(schedulePrefix(smith.queue) + id);
    await until('its runs to end', async () => (await handle.describe()).info.runningActions.length === 0);
  }
}

const recordOf = (id: string) => until(`a record of ${id}`, () => smith.records().find(({ target }) => target === id));
const refusal = (id: string, by: string) =>
  until(`a refusal by ${by}`, () => smith.audit().find(({ target, gate }) => target === id && gate === by));

it('refuses a scheduled run in a blackout and under the kill switch, and runs it once both are gone', async () => {
  smith.write('blackout.yaml', 'windows: [{ name: freeze, start: 2000-01-01, end: 2100-01-01 }]');
  await schedule(['nightly']);
  expect(await refusal('nightly', 'blackout')).toMatchObject({ event: 'refusal', by: 'schedule' });
  await smith.cli('abort');
  await refusal('nightly', 'kill_switch');
  await pause();
  expect([world.calls(), smith.records()]).toEqual([[], []]);

  smith.write('blackout.yaml', 'windows: []');
  await smith.cli('resume', '--reason', 'the drill is over');
  await smith.cli('schedule', 'resume', 'nightly');
  expect(await recordOf('nightly')).toMatchObject({
    verdict: 'PASS',
    requested_by: 'schedule',
    restore_confirmed: true,
  });
});

it('gives two targets that are due together a turn each', async () => {
  const ids = ['first', 'second'];
  await schedule(ids);
  expect(await Promise.all(ids.map(recordOf))).toMatchObject([{ verdict: 'PASS' }, { verdict: 'PASS' }]);
  await pause();
  const events = smith.audit().filter(({ target, event }) => ids.includes(target) && !event.startsWith('clone'));
  expect(events.map(({ event }) => event).join(' ')).toMatch(/^inject record( inject record)+$/);
});

it('asks in Slack for the approval of a non-trivial run, with a link to its page', async () => {
  smith.write('config.yaml', `ui_url: ${smith.uiUrl}`);
  await schedule(['risky'], { blast_radius: 'medium' });
  const handle = smith.client.schedule.getHandle(`${schedulePrefix(smith.queue)}risky`);
  const { workflow } = await until('a run', async () => (await handle.describe()).info.runningActions[0]);
  await smith.cli('schedule', 'pause', 'risky');
  await smith.phase(workflow.workflowId, 'awaiting_approval');

  const link = `${smith.uiUrl}/namespaces/default/workflows/${encodeURIComponent(workflow.workflowId)}`;
  expect(slack.messages.find(({ text }) => text.includes(link))?.text).toMatch(/approv/i);
  expect(world.isFaulty()).toBe(false);
  expect((await smith.cli('approve', workflow.workflowId, '--by', 'ana')).code).toBe(0);
  expect(await recordOf('risky')).toMatchObject({ verdict: 'PASS', approved_by: 'ana' });
});

it('changes no schedule when the registry cannot be read', async () => {
  smith.write('registry.yaml', 'targets: [');
  const { code, stderr } = await smith.cli('schedule', 'sync');
  expect([code, stderr]).toEqual([2, expect.stringContaining('No schedule was changed')]);
});
