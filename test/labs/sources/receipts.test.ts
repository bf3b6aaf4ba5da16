import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startPager } from '../../../examples/lab/pager.js';
import { resultFacts } from '../../../src/claims/summary.js';
import { runExperiment } from '../../sources/experiment.js';
import { callJson, home } from '../../sources/support.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { startAlertmanager } from '../support/servers.js';

test.skipIf(!has('prometheus-alertmanager'))(
  "a run passes by a webhook's log that is rotated under it, and names who PagerDuty reached",
  async () => {
    const [port, path] = [await reservePort(), join(home, 'pages.log')];
    const pager = await startPager(port, path);
    const alertmanager = await startAlertmanager({
      route: { receiver: 'pager', group_wait: '0s' },
      receivers: [{ name: 'pager', webhook_configs: [{ url: `http://127.0.0.1:${port}` }] }],
    });
    const incidents: object[] = [];
    const log_entries: object[] = [];
    const pagerduty = await serve(() => ({ incidents, log_entries, more: false }));
    onTestFinished(() => Promise.all([alertmanager.stop(), pager.stop(), pagerduty.stop()]).then());
    await alertmanager.ready();

    const alert_source = [
      { type: 'webhook', path, receiver: 'pager' },
      { type: 'pagerduty', url: pagerduty.url, until_acknowledged: true },
    ];
    async function raise() {
      renameSync(path, `${path}.1`);
      writeFileSync(path, '');
      const created_at = new Date().toISOString();
      const user = { type: 'user_reference', summary: 'First Call' };
      incidents.push({ id: 'P1', title: 'proxy-1 is down', status: 'acknowledged', created_at });
      log_entries.push(
        { type: 'notify_log_entry', created_at, user },
        { type: 'acknowledge_log_entry', created_at, agent: user },
      );
      await callJson('POST', `${alertmanager.url}/api/v2/alerts`, [
        { labels: { alertname: 'NodeDown', node: 'proxy-1' } },
      ]);
    }
    const record = await runExperiment({ alert_source, alert_sla_seconds: 30 }, raise, { PAGERDUTY_TOKEN: 'key' });
    expect(record).toMatchObject({ verdict: 'PASS', alert: { delivery_checked: true } });
    expect(Object.fromEntries(resultFacts(record)).Alerting).toMatch(
      /^webhook: .*as NodeDown; pagerduty: .*sent to First Call, acknowledged by First Call at /,
    );
  },
);
