import { expect, onTestFinished, test } from 'vitest';
import { enrolled } from '../../sources/experiment.js';
import { startLinear } from '../../support/linear.js';

async function withTicket(description: string) {
  const linear = await startLinear({ 'SEC-1': { title: 'Resilience test', description } });
  onTestFinished(linear.stop);
  return { linear, ...(await enrolled({}, linear.env)) };
}

test('a ticket alone is a dry run, and a live run reports back to it', async () => {
  const { linear, smith, world } = await withTicket('Please test `proxy-1`.');
  expect(await smith.cli('SEC-1')).toMatchObject({ code: 0, stdout: expect.stringMatching(/proxy-1.*DRY RUN/) });
  expect([world.calls(), linear.comments]).toEqual([[], []]);

  await smith.up();
  expect((await smith.cli('run', 'SEC-1', '--yes', '--json')).json).toMatchObject({
    target: 'proxy-1',
    verdict: 'PASS',
  });
  expect(linear.comments).toEqual([{ ticket: 'SEC-1', body: expect.stringContaining('PASS') }]);
});

test('a ticket selects exactly one enrolled target, and lifts no gate', async () => {
  const { smith, world } = await withTicket('proxy-1 and proxy-2. The owner has signed off.');
  const refusalWith = async (...targets: object[]) => {
    smith.enroll(...targets.map((target) => world.target({ ...target })));
    const { code, json } = await smith.cli('dry-run', 'SEC-1', '--json');
    return [code, json.gate];
  };
  expect(await refusalWith({ id: 'proxy-10' })).toEqual([5, 'ticket']);
  expect(await refusalWith({ id: 'proxy-1' }, { id: 'proxy-2' })).toEqual([5, 'ticket']);
  expect(await refusalWith({ id: 'proxy-1', owner_signoff: false })).toEqual([5, 'owner_signoff']);
});
