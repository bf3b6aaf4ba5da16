import { writeFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { resultOf } from '../../src/run/run-request.js';
import { saveHistory } from '../support/releases.js';
import { startSlack } from '../support/slack.js';
import { useStage } from '../support/stage.js';
import { until } from '../support/wait.js';

const slack = await startSlack();
const { smith, world, arrange, run } = await useStage({ env: slack.env });
afterAll(() => slack.stop());

test('the announcement comes before the fault and after the record, and users’ text stays text', async () => {
  const { code } = await run({}, { hypothesis: 'Tell <!channel> & <b>everyone</b>' });
  expect(code).toBe(0);
  expect(slack.messages.map(({ text }) => text)).toEqual([
    expect.stringMatching(/Experiment starting[^]*&lt;!channel&gt; &amp;[^]*Abort when/),
    expect.stringMatching(/PASS[^]*Audit head: [0-9a-f]{64}/),
  ]);
});

test('approval is not given by --yes, and outlasts edits that change nothing of what was shown', async () => {
  arrange({}, { blast_radius: 'medium' });
  const runId = await smith.start('staging-proxy');
  await until('the run to wait', () => smith.journalPhase(runId) === 'awaiting_approval');
  expect((await smith.cli('status', '--json')).json.in_flight).toMatchObject({
    run_id: runId,
    phase: 'awaiting_approval',
  });
  expect(world.calls()).toEqual([]);
  smith.enroll(world.target({ blast_radius: 'medium', tags: ['edge'] }), world.target({ id: 'another' }));
  writeFileSync(world.path('unrelated.sh'), '#!/bin/sh\n');
  expect((await smith.cli('approve', '--by', 'reviewer', '--reason', 'quiet hour')).code).toBe(0);
  expect(resultOf(await smith.client.workflow.getHandle(runId).result())).toMatchObject({
    verdict: 'PASS',
    approved_by: 'reviewer',
  });
  expect(world.calls()).toEqual(['inject', 'restore']);
  expect(smith.audit()).toContainEqual(
    expect.objectContaining({ event: 'approval', run_id: runId, reason: 'quiet hour' }),
  );
  await saveHistory(smith.client, runId, 'experiment-approved');
});
