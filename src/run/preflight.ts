// This module takes a target through the gates in order, for a run or for a preview of one.

import { closeSync, existsSync, mkdirSync, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { GateCheck } from '../evidence/standing.js';
import { replaceFile } from '../platform/files.js';
import { localFolder, type Root } from '../platform/root.js';
import { describeProblem, type Problem } from '../platform/yaml/problem.js';
import { readRegistryAhead } from '../registry/read-ahead.js';
import { loadRegistry } from '../registry/registry.js';
import { loadSettings } from '../registry/settings.js';
import { misuse, safeMessage } from '../shared/errors.js';
import { cardOf, type Target } from '../shared/target.js';
import { linkTo, subjectOf } from '../zones/link.js';
import { CHECKS, findObstacle, type GateInput, killSwitchCheck, notEnrolled, ZONE_GATES } from './gates.js';
import { type GateId, type GateResult, GATES, type Preflight } from './run-request.js';
import { slackIsSetUp } from './slack-post.js';

export interface PreflightOptions extends Pick<GateInput, 'findObstacle' | 'live'> {
  /** On a second pass, what the run will do is fixed; what may veto it is read afresh. */
  pinned?: Target;
  /** False leaves out the gates that a target's zone checks. */
  isZoneAsked?: boolean;
}

function rejectProblems(problems: Problem[]): void {
  if (problems.length > 0) throw misuse(problems.map(describeProblem).join('\n'));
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
  'drill',
  'zone',
  'fault_expiry',
  'inject',
  'restore',
  'fault_check',
  'files',
  'probe',
  'snapshot_source',
  'max_duration_seconds',
  'restore_timeout_seconds',
] as const satisfies (keyof Target)[];

/** Today's entry decides whether the run may go on, but for the pinned keys. */
const combine = (current: Target, pinned: Target): Target => ({
  ...current,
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

async function gatesInZone(root: Root, target: Target, zone: string, live: boolean): Promise<GateResult[]> {
  try {
    const results = await linkTo(root, zone)('gates', { ...subjectOf(root, target), live });
    return [{ gate: 'zone', passed: true, detail: `${zone} answers, and has the same entry and scripts` }, ...results];
  } catch (error) {
    return [{ gate: 'zone', passed: false, detail: safeMessage(error) }];
  }
}

/** Checks the gates in order, up to the first that fails. Bad configuration throws. */
export async function checkGates(
  root: Root,
  id: string,
  { live, pinned, findObstacle, isZoneAsked = true }: PreflightOptions,
): Promise<Checked> {
  await readRegistryAhead(root);
  const registry = loadRegistry(root);
  const current = registry.targets.find((target) => target.id === id);
  const killSwitch = killSwitchCheck(root);
  if (!killSwitch.passed) return refusedAt(id, 'kill_switch', killSwitch.detail, current);
  rejectProblems([
    ...registry.problems,
    ...registry.broken.flatMap((entry) => (entry.id === id ? entry.problems : [])),
  ]);
  if (!current) {
    // The entry that was meant may be one whose id cannot be read.
    if (registry.targets.length === 0) rejectProblems(registry.broken.flatMap((entry) => entry.problems));
    return refusedAt(id, 'enrolled', notEnrolled(root, registry, id).detail);
  }
  rejectProblems(loadSettings(root).problems);

  const target = pinned ? combine(current, pinned) : current;
  const gates: GateResult[] = [];
  for (const gate of [...GATES, 'actions'] as const) {
    if (target.zone && ZONE_GATES.some((theirs) => theirs === gate)) continue;
    const check: GateCheck = await CHECKS[gate]({ root, registry, target, live, findObstacle });
    if (!check.passed) return refusedAt(id, gate, check.detail, target, gates);
    gates.push({ gate, ...check });
  }
  for (const result of target.zone && isZoneAsked ? await gatesInZone(root, target, target.zone, live) : []) {
    if (!result.passed) return refusedAt(id, result.gate, result.detail, target, gates);
    gates.push(result);
  }
  const storage = live && storageProblem(root);
  if (storage) return refusedAt(id, 'storage', storage, target, gates);
  return { preflight: { target: id, card: cardOf(target), gates, refusal: null }, target };
}

export interface Preview {
  preflight: Preflight;
  /** Where the announcement would go; null with no Slack set up. */
  channel: string | null;
}

/** The gates as they stand, without taking the slot. Unless `live`, it writes nothing. */
export async function preview(root: Root, target: string, live = false): Promise<Preview> {
  const { preflight } = await checkGates(root, target, { live, findObstacle: () => findObstacle(root) });
  return { preflight, channel: slackIsSetUp() ? loadSettings(root).settings.slack.channel : null };
}

/** For a game day, where an entry that is not valid is one refusal among the others. */
export function previews(root: Root, targets: string[]): Promise<Preflight[]> {
  const preflightOf = async (target: string): Promise<Preflight> =>
    (await preview(root, target).catch((error: unknown) => refusedAt(target, 'enrolled', safeMessage(error))))
      .preflight;
  return Promise.all(targets.map(preflightOf));
}
