// This module measures `smith coverage` on a large installation, against a real Prometheus.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readRules } from '../src/adapters/alerting/rules.js';
import { serverKey } from '../src/adapters/alerting/servers.js';
import { openApi } from '../src/adapters/http/api.js';
import { rootAt } from '../src/adapters/root/root.js';
import { freePort } from '../src/adapters/system/ports.js';
import { until } from '../test/support/wait.js';
import { ms, type Row } from './figures.js';
import { fill, measure } from './scale.js';
import { syntheticPath } from './synthetic-path.js';

const [GROUPS, RULES_PER_GROUP, TARGETS] = [100, 50, 1000];
const LIMIT_MS = 5000;
/** Of the 1,000 rules that have runs, one in ten missed in its last. */
const PROVEN_PERCENT = '18';

function ruleGroups(): object[] {
  const rule = (index: number): object => ({
    alert: `Node${index}Down`,
    expr: `up{job="proxy", node="node-${index}"} == 0`,
    for: '1m',
    labels: { severity: index % 3 === 0 ? 'critical' : 'warning' },
    annotations: { summary: '{{ $labels.node }} has not answered a scrape for a minute, and takes no traffic.' },
  });
  return Array.from({ length: GROUPS }, (_, group) => ({
    name: `team-${group}`,
    rules: Array.from({ length: RULES_PER_GROUP }, (_, index) => rule(group * RULES_PER_GROUP + index)),
  }));
}

export async function measureCoverage(): Promise<Row[]> {
  const folder = await mkdtemp(join(tmpdir(), 'smith-coverage-'));
  const url = `http://127.0.0.1:${await freePort()}`;
  writeFileSync(join(folder, 'rules.yml'), JSON.stringify({ groups: ruleGroups() }));
  writeFileSync(join(folder, 'prometheus.yml'), JSON.stringify({ rule_files: ['rules.yml'] }));
  const prometheus = spawn(
    'prometheus',
    ['--config.file=prometheus.yml', '--storage.tsdb.path=tsdb', `--web.listen-address=${new URL(url).host}`],
    {
      cwd: folder,
      stdio: 'ignore',
    },
  );
  try {
    await once(prometheus, 'spawn').catch(() => {
      throw new Error('The part "coverage" needs prometheus on PATH.');
    });
    const rules = await until('the rules', async () => {
      const loaded = await readRules(await openApi({ url }, folder));
      return loaded.length > 0 && loaded;
    });
    const root = rootAt(join(folder, 'root'));
    fill(root, TARGETS, (index, run) => {
      const rule = rules[index];
      if (!rule) throw new Error('Prometheus loaded too few rules.');
      return syntheticPath(run, serverKey({ url }), rule);
    });
    // The minimum makes the command fail, and the benchmark with it, unless it read the proofs.
    const { elapsedMs, peakMb } = measure(root, 'coverage', '--prometheus', url, '--min', PROVEN_PERCENT);
    const [result, target] = [`${ms(elapsedMs)}, ${peakMb} MB`, ms(LIMIT_MS)];
    return [{ measure: '`smith coverage`, 5,000 rules and 10,000 records', result, target, met: elapsedMs < LIMIT_MS }];
  } finally {
    if (prometheus.kill('SIGKILL')) await once(prometheus, 'exit');
    await rm(folder, { recursive: true, force: true });
  }
}
