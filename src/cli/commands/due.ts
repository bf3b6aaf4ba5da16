// This module is `smith due`, which lists the targets that need a run.

import { scriptsHasher } from '../../adapters/actions/pinned-scripts.js';
import { definitionHash } from '../../adapters/config/definition.js';
import { describeProblem } from '../../adapters/config/problem.js';
import { loadRegistry } from '../../adapters/config/registry.js';
import { trustedRecords } from '../../adapters/evidence/trust.js';
import { fromRoot } from '../../adapters/root/root.js';
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { isProof, whyDue } from '../../domain/evidence/standing.js';
import { groupBy } from '../../domain/group.js';
import { type GlobalOptions, requireRoot } from '../context.js';
import { printResult } from '../output.js';
import { type DueList, type DueTarget, renderDue } from '../render/evidence.js';

export default function due(options: GlobalOptions): ExitCode {
  const root = requireRoot(options);
  const { targets, broken, problems } = loadRegistry(root);
  if (problems[0]) throw new SmithError(describeProblem(problems[0]), EXIT.usage);

  const { records, damage } = trustedRecords(root);
  const history = groupBy(
    records.map(({ record }) => record),
    ({ target }) => target,
  );
  const nowMs = Date.now();
  const hashScripts = scriptsHasher(root);
  const enabled = targets.filter((target) => target.enabled);
  const overdue = enabled.flatMap((target): DueTarget[] => {
    const { id, env, owner, retest_days: retestDays } = target;
    const own = history.get(id) ?? [];
    const reason = whyDue(own, {
      definitionHash: definitionHash(target),
      scriptsHash: hashScripts(target),
      retestDays,
      nowMs,
    });
    return reason ? [{ id, env, owner, last_pass: own.findLast(isProof)?.timestamp ?? null, reason }] : [];
  });
  // A typo must not take a target off this list.
  const invalid = broken.map(({ id }): DueTarget => {
    const reason = 'Its registry entry is not valid. Run "smith validate".';
    return { id: id ?? '(no id)', env: null, owner: null, last_pass: null, reason };
  });

  const result: DueList = { due: [...overdue, ...invalid], checked: enabled.length + invalid.length, damage };
  printResult(options, result, () => renderDue(result, fromRoot(root, root.readme)));
  return result.due.length > 0 ? EXIT.fail : EXIT.ok;
}
