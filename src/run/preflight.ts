import { closeSync, existsSync, mkdirSync, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describeProblem, type Problem } from '../adapters/config/problem.js';
import { loadRegistry } from '../adapters/config/registry.js';
import { loadSettings } from '../adapters/config/settings.js';
import { replaceFile } from '../adapters/files.js';
import { localFolder, type Root } from '../adapters/root.js';
import { EXIT, safeMessage, SmithError } from '../domain/errors.js';
import { type GateId, GATES } from '../domain/gate-id.js';
import { type Check, refuse } from '../domain/history-gates.js';
import type { GateResult, Preflight } from '../domain/run.js';
import { cardOf, type Target } from '../domain/target.js';
import { CHECKS, type GateInput, killSwitchCheck, notEnrolled } from './gates.js';

export interface PreflightOptions extends Pick<GateInput, 'findRival'> {
  /** A live run also needs a root that can take its record. A dry run writes nothing. */
  live: boolean;
  /** On a second pass, what the run will do is fixed; what may veto it is read afresh. */
  pinned?: Target;
}

function rejectProblems(problems: Problem[]): void {
  if (problems.length > 0) throw new SmithError(problems.map(describeProblem).join('\n'), EXIT.usage);
}

function storageProblem(root: Root): Check | undefined {
  try {
    for (const folder of [root.home, root.runs, root.findings, localFolder(root)]) {
      const trial = join(folder, `.writable-${process.pid}`);
      mkdirSync(folder, { recursive: true });
      replaceFile(trial, 'trial', { durable: false });
      rmSync(trial, { force: true });
    }
    if (existsSync(root.audit)) closeSync(openSync(root.audit, 'a'));
    return undefined;
  } catch (error) {
    return refuse(`The root cannot be written, so a run could not be recorded. ${safeMessage(error)}`);
  }
}

/** Today's entry decides whether the run may go on; the pinned one says what it does and for how long. */
function combine(today: Target, pinned: Target): Target {
  const { inject, restore, fault_check, probe, snapshot_source, max_duration_seconds, restore_timeout_seconds } =
    pinned;
  return {
    ...today,
    inject,
    restore,
    fault_check,
    probe,
    snapshot_source,
    max_duration_seconds,
    restore_timeout_seconds,
  };
}

/** Checks the gates in order, up to the first that fails. Bad configuration throws. */
export async function preflight(
  root: Root,
  id: string,
  options: PreflightOptions,
): Promise<{ preflight: Preflight; target?: Target }> {
  const gates: GateResult[] = [];
  const result = (target?: Target, failed?: [GateId, Check]): { preflight: Preflight; target?: Target } => {
    if (failed) gates.push({ gate: failed[0], ...failed[1] });
    const refusal = failed
      ? ({ outcome: 'refused', target: id, gate: failed[0], reason: failed[1].detail } as const)
      : null;
    return { preflight: { target: id, card: target ? cardOf(target) : null, gates, refusal }, target };
  };

  const registry = loadRegistry(root);
  const today = registry.targets.find((target) => target.id === id);
  const killSwitch = killSwitchCheck(root);
  if (!killSwitch.passed) return result(today, ['kill_switch', killSwitch]);
  rejectProblems([
    ...registry.problems,
    ...registry.broken.flatMap((entry) => (entry.id === id ? entry.problems : [])),
  ]);
  if (!today) {
    // The entry that was meant may be one whose id cannot be read.
    if (registry.targets.length === 0) rejectProblems(registry.broken.flatMap((entry) => entry.problems));
    return result(undefined, ['enrolled', notEnrolled(root, registry, id)]);
  }
  rejectProblems(loadSettings(root).problems);

  const target = options.pinned ? combine(today, options.pinned) : today;
  for (const gate of [...GATES, 'actions'] as const) {
    const check = await CHECKS[gate]({ root, registry, target, findRival: options.findRival });
    if (!check.passed) return result(target, [gate, check]);
    gates.push({ gate, ...check });
  }
  const storage = options.live ? storageProblem(root) : undefined;
  return result(target, storage && ['storage', storage]);
}
