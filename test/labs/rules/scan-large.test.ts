import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { scan } from '../../../src/rules/scan/scan.js';
import { home } from '../../sources/support.js';
import { serve } from '../../support/loopback.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { startPrometheus } from '../support/servers.js';

describe.skipIf(!has('prometheus'))('a Prometheus with 20,000 pending alerts', () => {
  test('is scanned whole, though its list of rules is over 10 MB', async () => {
    const series = Array.from({ length: 20_000 }, (_, pod) => `restarting{pod="p${pod}"} 1\n`).join('');
    const exporter = await serve((_, response) => void response.setHeader('content-type', 'text/plain').end(series));
    const rule = { alert: 'Restarting', expr: 'restarting == 1', for: '1d', annotations: { text: 'word '.repeat(80) } };
    writeFileSync(
      join(home, 'rules.yml'),
      JSON.stringify({ groups: [{ name: 'pods', interval: '5s', rules: [rule] }] }),
    );
    const { url, stop } = await startPrometheus({
      rule_files: ['rules.yml'],
      scrape_configs: [
        { job_name: 'pods', scrape_interval: '5s', static_configs: [{ targets: [`127.0.0.1:${exporter.port}`] }] },
      ],
    });
    onTestFinished(async () => void (await Promise.all([stop(), exporter.stop()])));
    await until('the alerts', async () => (await (await fetch(`${url}/api/v1/rules`)).text()).length > 11e6);

    const routesFile = join(home, 'routes.yml');
    writeFileSync(routesFile, 'route: { receiver: a, routes: [{ matchers: [pod=p1] }] }\nreceivers: [{ name: a }]');
    const { result, basis } = await scan({
      servers: [{ name: 'big', source: { type: 'prometheus', url } }],
      home,
      routesFile,
    });
    expect(result).toMatchObject({ rules: [{ name: 'Restarting', firing: 'possible' }], unreadable: [] });
    const { rule: read, alerts } = basis.get(result.rules[0]!)!;
    expect(read.alerts).toHaveLength(20_000);
    expect(alerts.isComplete).toBe(false);
  });
});
