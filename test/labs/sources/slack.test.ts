import { expect, onTestFinished, test } from 'vitest';
import { runExperiment } from '../../sources/experiment.js';
import { startSlack } from '../../support/slack.js';

test('a run whose only message is unclear is no PASS and no finding, and gives the line to add', async () => {
  const slack = await startSlack();
  onTestFinished(() => slack.stop());
  const alert_source = { type: 'slack', channel: slack.channelId, match: ['NodeDown', 'node-b'], bot_id: 'B1' };
  const post = async () => slack.add({ bot_id: 'B1', text: 'Alert rule NodeDown for node-b is disabled' });
  const record = await runExperiment({ alert_source, alert_sla_seconds: 5 }, post, slack.env);
  expect(record).toMatchObject({ verdict: 'ABORTED', abort_reason: 'oracle_lost', finding_id: null });
  expect(record.reasons[0]).toContain('firing_when:');
  expect(JSON.stringify(record)).not.toContain('is disabled');
});
