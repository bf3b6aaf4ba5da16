// This module takes a target through the gates, in order.

import { closeSync, existsSync, mkdirSync, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describeProblem, type Problem } from '../adapters/config/problem.js';
import { loadRegistry } from '../adapters/config/registry.js';
import { loadSettings } from '../adapters/config/settings.js';
import { replaceFile } from '../adapters/files/files.js';
import { localFolder, type Root } from '../adapters/root/root.js';
import { EXIT, safeMessage, SmithError } from '../domain/errors.js';
import { type GateId, GATES } from '../domain/gate-id.js';
import type { GateResult, Preflight } from '../domain/run.js';
import { cardOf, type Target } from '../domain/target.js';
import { CHECKS, type GateInput, killSwitchCheck, notEnrolled } from './gates.js';

export interface PreflightOptions extends Pick<GateInput, 'findObstacle' | 'live'> {
  /** On a second pass, what the run will do is fixed; what may veto it is read afresh. */
  pinned?: Target;
}

function rejectProblems(problems: Problem[]): void {
  if (problems.length > 0) throw new SmithError(problems.map(describeProblem).join('\n'), EXIT.usage);
}

function storageProblem(root: Root): string | undefined {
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
    return `The root cannot be written, so a run could not be recorded. ${safeMessage(error)}`;
  }
}

/** What a run does, and for how long. */
const PINNED_KEYS = [
  'fault',
  'fault_expiry',
  'inject',
  'restore',
  'fault_check',
  'probe',
  'snapshot_source',
  'max_duration_seconds',
  'restore_timeout_seconds',
] as const satisfies (keyof Target)[];

/** Today's entry decides whether the run may go on, but for the pinned keys. */
const combine = (today: Target, pinned: Target): Target => ({
  ...today,
  ...Object.fromEntries(PINNED_KEYS.map((key) => [key, pinned[key]])),
});

/** `target` is the whole definition, and is there only if every gate passed. */
export interface Checked {
  preflight: Preflight;
  target?: Target;
}

export function refusedAt(
  id: string,
  gate: GateId,
  reason: string,
  target?: Target,
  passed: GateResult[] = [],
): Checked {
  const gates = [...passed, { gate, passed: false, detail: reason }];
  const refusal = { outcome: 'refused', target: id, gate, reason } as const;
  return { preflight: { target: id, card: target ? cardOf(target) : null, gates, refusal } };
}

/** Checks the gates in order, up to the first that fails. Bad configuration throws. */
export async function checkGates(
  root: Root,
  id: string,
  { live, pinned, findObstacle }: PreflightOptions,
): Promise<Checked> {
  const registry = loadRegistry(root);
  const today = registry.targets.find((target) => target.id === id);
  const killSwitch = killSwitchCheck(root);
  if (!killSwitch.passed) return refusedAt(id, 'kill_switch', killSwitch.detail, today);
  rejectProblems([
    ...registry.problems,
    ...registry.broken.flatMap((entry) => (entry.id === id ? entry.problems : [])),
  ]);
  if (!today) {
    // The entry that was meant may be one whose id cannot be read.
    if (registry.targets.length === 0) rejectProblems(registry.broken.flatMap((entry) => entry.problems));
    return refusedAt(id, 'enrolled', notEnrolled(root, registry, id).detail);
  }
  rejectProblems(loadSettings(root).problems);

  const target = pinned ? combine(today, pinned) : today;
  const gates: GateResult[] = [];
  for (const gate of [...GATES, 'actions'] as const) {
    const check = await CHECKS[gate]({ root, registry, target, live, findObstacle });
    if (!check.passed) return refusedAt(id, gate, check.detail, target, gates);
    gates.push({ gate, ...check });
  }
  const storage = live && storageProblem(root);
  if (storage) return refusedAt(id, 'storage', storage, target, gates);
  return { preflight: { target: id, card: cardOf(target), gates, refusal: null }, target };
}
