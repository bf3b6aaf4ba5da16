// This module makes roots, runs and models whose targets name controls.

import { loadRegistry } from '../../src/registry/registry.js';
import { reportOf } from '../../src/report/model.js';
import { periodOf } from '../../src/report/period.js';
import { cardOf } from '../../src/shared/target.js';
import { edit, scratchRoot } from '../evidence/scratch.js';

export const naming = (attested_control) => (run) => ({ ...run, rules: { ...run.rules, attested_control } });

export function rootWith(controls: string, ...ids: string[]) {
  const root = scratchRoot(...ids);
  edit(root.registry, (text) => text.replaceAll('    env:', () => `    attested_control: ${controls}\n    env:`));
  return root;
}

export function modelOf(targetCount: number, runs, more = {}) {
  const [target] = loadRegistry(rootWith('[PCI DSS 10.7.2, DORA 10(1)]', 'proxy')).targets;
  return reportOf({
    nowMs: Date.now(),
    period: periodOf({}),
    targets: Array.from({ length: targetCount }, (_, index) => ({
      settings: { ...cardOf(target!), id: `proxy-${index}` },
      definitionHash: '',
      scriptsHash: null,
    })),
    invalidIds: [],
    runs: runs.map((record) => ({ path: `review-resilience/smith/runs/${record.run_id}.json`, record })),
    unchained: [],
    damage: [],
    audit: { lines: [], head: null, joins: [], damage: [] },
    findings: [],
    coverage: null,
    lapses: new Map(),
    ...more,
  });
}
