// This module gathers what `smith status` and `smith list` show.

import { type CloneStatus, readCloneStatus } from '../adapters/clones/status.js';
import { describeProblems, loadRegistry } from '../adapters/config/registry.js';
import { trustedRecords } from '../adapters/evidence/trust.js';
import type { UnrecoveredRecord } from '../adapters/evidence/unrecovered.js';
import { type DayFile, dayUnderWay } from '../adapters/game-day/day-file.js';
import { readKillSwitch } from '../adapters/root/kill-switch.js';
import type { Root } from '../adapters/root/root.js';
import { type CurrentRun, currentRun } from '../adapters/run/current.js';
import { privateFilesProblem } from '../adapters/run/places.js';
import { listUnrecovered } from '../adapters/run/unrecovered.js';
import type { Damage } from '../domain/audit.js';
import type { StoredRecord, Verdict } from '../domain/record.js';
import { cardOf, type TargetCard } from '../domain/target.js';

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

export interface Status extends CloneStatus, Listing<Pick<TargetCard, 'id' | 'env' | 'enabled' | 'owner_signoff'>> {
  kill_switch: { engaged: boolean; reason: string | null };
  in_flight: CurrentRun | null;
  /** `done` counts the targets that have had their turn. */
  game_day: { id: string; phase: DayFile['phase']; done: number; targets: string[] } | null;
  unrecovered: UnrecoveredRecord[];
  /** Why this user sees only part of the picture. */
  unreadable: string | null;
}

function withLastRuns<Target extends { id: string }>(
  root: Root,
  targets: Target[],
  problems: string[],
): Listing<Target> {
  const { records, damage } = trustedRecords(root);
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
  return withLastRuns(root, registry.targets.map(cardOf), describeProblems(registry));
}

function openDay(root: Root): Status['game_day'] {
  const day = dayUnderWay(root);
  if (!day) return null;
  const { id, phase, turns } = day;
  return { id, phase, done: turns.filter(({ result }) => result).length, targets: turns.map(({ target }) => target) };
}

export function readStatus(root: Root): Status {
  const registry = loadRegistry(root);
  const targets = registry.targets.map(({ id, env, enabled, owner_signoff }) => ({ id, env, enabled, owner_signoff }));
  const { engaged, reason } = readKillSwitch(root);
  return {
    kill_switch: { engaged, reason },
    in_flight: currentRun(root),
    game_day: openDay(root),
    ...withLastRuns(root, targets, describeProblems(registry)),
    unrecovered: listUnrecovered(root),
    unreadable: privateFilesProblem(root) ?? null,
    ...readCloneStatus(root),
  };
}
