// This module lists the targets that need a run.

import { decidingRecords } from '../evidence/record-index.js';
import { isProof, LAST_RUNS, whyDue } from '../evidence/standing.js';
import { scriptsReader } from '../faults/scripts/pinned-scripts.js';
import type { Root } from '../platform/root.js';
import { describeProblem } from '../platform/yaml/problem.js';
import { definitionHash } from '../registry/definition.js';
import { loadRegistry } from '../registry/registry.js';
import type { DueList, DueTarget } from '../report/evidence-screens.js';
import { readLapses } from '../rules/coverage/read-coverage.js';
import { misuse } from '../shared/errors.js';
import { groupBy } from '../shared/group.js';

export interface DueOptions {
  /** Also scan the servers, and list targets whose rule's proof has gone stale. */
  live?: boolean;
}

export async function listDue(root: Root, options: DueOptions): Promise<DueList> {
  const { targets, broken, problems } = loadRegistry(root);
  if (problems[0]) throw misuse(describeProblem(problems[0]));

  const { records, damage } = decidingRecords(root, LAST_RUNS);
  const history = groupBy(
    records.map(({ record }) => record),
    ({ target }) => target,
  );
  const nowMs = Date.now();
  const scriptsOf = scriptsReader(root);
  const enabled = targets.filter((target) => target.enabled);
  const lapses = options.live ? await readLapses(root, enabled) : undefined;
  const overdue = enabled.flatMap((target): DueTarget[] => {
    const { id, env, owner, retest_days: retestDays } = target;
    const own = history.get(id) ?? [];
    const bar = { definitionHash: definitionHash(target), ...scriptsOf(target), retestDays, nowMs };
    const reason = whyDue(own, bar) ?? lapses?.get(id);
    return reason ? [{ id, env, owner, last_pass: own.findLast(isProof)?.timestamp ?? null, reason }] : [];
  });
  // A typo must not take a target off this list.
  const invalid = broken.map(({ id }): DueTarget => {
    const reason = 'Its registry entry is not valid. Run "smith validate".';
    return { id: id ?? '(no id)', env: null, owner: null, last_pass: null, reason };
  });

  return { due: [...overdue, ...invalid], checked: enabled.length + invalid.length, damage };
}
