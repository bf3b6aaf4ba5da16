// This module measures `smith coverage` on a large installation, against a real Prometheus.

import { writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../src/platform/ports.js';
import { rootAt } from '../src/platform/root.js';
import { openEngine } from '../src/rules/engines/engine-kinds.js';
import { serverKey } from '../src/rules/servers.js';
import { until } from '../test/support/wait.js';
import type { Builds } from './builds.js';
import { ms, type Row } from './figures.js';
import { fill, fillHistories, growth, measure, type PathFor } from './scale.js';
import { at, serversIn } from './servers.js';
import { syntheticPath } from './synthetic-path.js';

const RULES_PER_GROUP = 50;
const LIMIT_MS = 5000;

function ruleGroups(ruleCount: number): object[] {
  const rule = (index: number): object => ({
    alert: `Node${index}Down`,
    expr: `up{job="proxy", node!="node-${index}"} == 0`,
    for: '1m',
    labels: { severity: index % 3 === 0 ? 'critical' : 'warning' },
    annotations: { summary: '{{ $labels.node }} has not answered a scrape for a minute, and takes no traffic.' },
  });
  return Array.from({ length: ruleCount / RULES_PER_GROUP }, (_, group) => ({
    name: `team-${group}`,
    // Or the server's own evaluations would be measured too.
    interval: '1h',
    rules: Array.from({ length: RULES_PER_GROUP }, (_, index) => rule(group * RULES_PER_GROUP + index)),
  }));
}

interface Stage {
  folder: string;
  /** Each target follows a rule of its own. */
  pathFor: PathFor;
  /** One target in ten missed in its last run. The minimum makes the command fail unless it read the others' proofs. */
  commandFor(this: void, targetCount: number): string[];
}

async function withRules(ruleCount: number, measureOn: (stage: Stage) => Row | Promise<Row>): Promise<Row> {
  const folder = await mkdtemp(join(tmpdir(), 'smith-coverage-'));
  const servers = serversIn(folder);
  try {
    // A rule stands as proven only while it has a series and a receiver. None fires, so nothing is sent.
    const receivers = [{ name: 'pager', webhook_configs: [{ url: `http://127.0.0.1:${await freePort()}` }] }];
    const alertmanager = await servers.alertmanager({ route: { receiver: 'pager' }, receivers });
    writeFileSync(join(folder, 'rules.yml'), JSON.stringify({ groups: ruleGroups(ruleCount) }));
    const url = `http://${await servers.prometheus({
      rule_files: ['rules.yml'],
      alerting: { alertmanagers: [at(alertmanager)] },
      scrape_configs: [{ job_name: 'proxy', scrape_interval: '5s', ...at(alertmanager) }],
    })}`;
    const rules = await until('the rules', async () => {
      const loaded = await openEngine({ type: 'prometheus', url }, folder).rules();
      return loaded.length > 0 && loaded;
    });
    await until('a scrape', async () =>
      (await (await fetch(`${url}/api/v1/query?query=up`)).text()).includes('"value"'),
    );
    return await measureOn({
      folder,
      pathFor(index, run) {
        const rule = rules[index];
        if (!rule) throw new Error('Prometheus loaded too few rules.');
        return syntheticPath(run, serverKey({ url }), rule);
      },
      commandFor: (targetCount) => ['coverage', '--prometheus', url, '--min', String((90 * targetCount) / ruleCount)],
    });
  } finally {
    await servers.stop();
    await rm(folder, { recursive: true, force: true });
  }
}

export async function* measureCoverage(builds: Builds): AsyncIterable<Row> {
  // With few rules, so that scanning them does not hide what the records cost.
  yield withRules(100, ({ folder, pathFor, commandFor }) =>
    growth(builds, fillHistories(folder, pathFor), ...commandFor(100)),
  );
  yield withRules(5000, ({ folder, pathFor, commandFor }) => {
    const { elapsedMs, peakMb } = measure(fill(rootAt(join(folder, 'root')), 1000, 10, pathFor), ...commandFor(1000));
    const [result, target] = [`${ms(elapsedMs)}, ${peakMb} MB`, ms(LIMIT_MS)];
    return { measure: '`smith coverage`, 5,000 rules and 10,000 records', result, target, met: elapsedMs < LIMIT_MS };
  });
}
