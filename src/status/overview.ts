// This module gathers what `smith status` and `smith list` show.

import { type CloneStatus, readCloneStatus } from '../clones/clone-files.js';
import type { Damage } from '../evidence/audit-lines.js';
import { decidingRecords } from '../evidence/record-index.js';
import type { StoredRecord, Verdict } from '../evidence/record.js';
import type { Records } from '../evidence/records.js';
import { LAST_RUNS } from '../evidence/standing.js';
import { listUnrecovered, type UnrecoveredRecord } from '../evidence/unrecovered.js';
import { type DayFile, dayUnderWay } from '../game-days/day-file.js';
import { type CurrentRun, currentRun } from '../journal/current-run.js';
import { readKillSwitch } from '../journal/kill-switch.js';
import { privateFilesProblem } from '../journal/run-folders.js';
import type { Root } from '../platform/root.js';
import { describeProblems, loadRegistry } from '../registry/registry.js';
import { cardOf, type TargetCard } from '../shared/target.js';

export interface LastRun {
  last_verdict: Verdict | null;
  last_run_at: string | null;
  last_restore_confirmed: boolean | null;
}

export interface Listing<Target = TargetCard> {
  targets: (Target & LastRun)[];
  /** Of the registry. A target with one is left out. */
  problems: string[];
  damage: Damage[];
}

export interface Status
  extends CloneStatus, Listing<Pick<TargetCard, 'id' | 'env' | 'enabled' | 'owner_signoff' | 'drill'>> {
  kill_switch: { engaged: boolean; reason: string | null };
  in_flight: CurrentRun | null;
  /** `done` counts the targets that have had their turn. */
  game_day: { id: string; phase: DayFile['phase']; done: number; targets: string[] } | null;
  unrecovered: UnrecoveredRecord[];
  /** Why this user sees only part of the picture. */
  unreadable: string | null;
}

function withLastRuns<Target extends { id: string }>(
  { records, damage }: Records,
  targets: Target[],
  problems: string[],
): Listing<Target> {
  const latest = new Map<string, StoredRecord>(records.map(({ record }) => [record.target, record]));
  const lastRun = (last: StoredRecord | undefined): LastRun => ({
    last_verdict: last?.verdict ?? null,
    last_run_at: last?.timestamp ?? null,
    last_restore_confirmed: last?.restore_confirmed ?? null,
  });
  return { targets: targets.map((target) => ({ ...target, ...lastRun(latest.get(target.id)) })), problems, damage };
}

export function listTargets(root: Root): Listing {
  const registry = loadRegistry(root);
  return withLastRuns(decidingRecords(root, LAST_RUNS), registry.targets.map(cardOf), describeProblems(registry));
}

function openDay(root: Root): Status['game_day'] {
  const day = dayUnderWay(root);
  if (!day) return null;
  const { id, phase, turns } = day;
  return { id, phase, done: turns.filter(({ result }) => result).length, targets: turns.map(({ target }) => target) };
}

export function readStatus(root: Root): Status {
  const registry = loadRegistry(root);
  const targets = registry.targets.map(({ id, env, enabled, owner_signoff, drill }) => ({
    id,
    env,
    enabled,
    owner_signoff,
    ...(drill && { drill: drill.type }),
  }));
  const { engaged, reason } = readKillSwitch(root);
  const evidence = decidingRecords(root, LAST_RUNS);
  return {
    kill_switch: { engaged, reason },
    in_flight: currentRun(root),
    game_day: openDay(root),
    ...withLastRuns(evidence, targets, describeProblems(registry)),
    unrecovered: listUnrecovered(root, evidence.names),
    unreadable: privateFilesProblem(root) ?? null,
    ...readCloneStatus(root),
  };
}
