import { type CloneStatus, readCloneStatus } from '../adapters/clone-status.js';
import { describeProblem } from '../adapters/config/problem.js';
import { loadRegistry } from '../adapters/config/registry.js';
import { trustedRecords } from '../adapters/evidence/trust.js';
import { readKillSwitch } from '../adapters/kill-switch.js';
import type { Root } from '../adapters/root.js';
import { type CurrentRun, currentRun } from '../adapters/run/current.js';
import { listUnrecovered, type Unrecovered } from '../adapters/run/unrecovered.js';
import type { Damage } from '../domain/audit.js';
import type { StoredRecord, Verdict } from '../domain/record.js';
import { cardOf, type TargetCard } from '../domain/target.js';

export interface LastRun {
  last_verdict: Verdict | null;
  last_run_at: string | null;
}

export type ListedTarget = TargetCard & LastRun;

export interface Listing {
  targets: ListedTarget[];
  /** Of the registry. A target with one is left out. */
  problems: string[];
  damage: Damage[];
}

export interface Status extends CloneStatus, Omit<Listing, 'targets'> {
  kill_switch: { engaged: boolean; reason: string | null };
  in_flight: CurrentRun | null;
  targets: Pick<ListedTarget, 'id' | 'env' | 'enabled' | 'owner_signoff' | keyof LastRun>[];
  unrecovered: Unrecovered[];
}

export function listTargets(root: Root): Listing {
  const registry = loadRegistry(root);
  const { records, damage } = trustedRecords(root);
  const latest = new Map<string, StoredRecord>(records.map(({ record }) => [record.target, record]));
  const targets = registry.targets.map((target) => {
    const last = latest.get(target.id);
    return { ...cardOf(target), last_verdict: last?.verdict ?? null, last_run_at: last?.timestamp ?? null };
  });
  const problems = [
    ...registry.problems,
    ...registry.broken.flatMap((entry) => entry.problems),
    ...registry.notices.map(({ problem }) => problem),
  ];
  return { targets, problems: problems.map(describeProblem), damage };
}

export function readStatus(root: Root): Status {
  const { engaged, reason } = readKillSwitch(root);
  const { targets, problems, damage } = listTargets(root);
  return {
    kill_switch: { engaged, reason },
    in_flight: currentRun(root),
    targets: targets.map(({ id, env, enabled, owner_signoff, last_verdict, last_run_at }) => ({
      id,
      env,
      enabled,
      owner_signoff,
      last_verdict,
      last_run_at,
    })),
    unrecovered: listUnrecovered(root),
    problems,
    damage,
    ...readCloneStatus(root),
  };
}
