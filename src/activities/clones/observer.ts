// This module holds the observer's activities, which sample the targets beside the one under a fault.
import { existsSync } from 'node:fs';
import type { Root } from '../../adapters/root/root.js';
import { currentRun } from '../../adapters/run/current.js';
import { openSources } from '../../adapters/sources/index.js';
import type { Subject } from '../../domain/clones/clone.js';
import type { NeighbourSample } from '../../domain/clones/collateral.js';
import type { Target } from '../../domain/target.js';
import { type Authorise, mayBeRead, type ReportActivity, targetsIn } from './rights.js';

// The experiment reads the same monitoring, so an observer keeps its own load small.
const MAX_NEIGHBOURS = 20;
const SHORTEST_POLL_MS = 500;

interface Round {
  samples: NeighbourSample[];
  leftOut: number;
  pollMs: number;
  runLive: boolean;
  /** Whether a fault may have been live by the end of the round. */
  faultLive: boolean;
}

interface Own {
  liveRunInScope: () => Promise<{ run_id: string; target: string; faultLive: boolean } | null>;
  sampleNeighbours: (run: Subject) => Promise<Round>;
}

export type ObserverActivities = Own & ReportActivity;

/** Two targets can share a probe. The one that watches the touched part is meant to turn, and shows no harm. */
function sharesProbe(neighbour: Target, probe: NeighbourSample['probe'], faulted: Target | undefined): boolean {
  const identity = (target: Target, key: typeof probe): string =>
    JSON.stringify([target[key], typeof target[key] === 'string' && target.snapshot_source]);
  return faulted !== undefined && identity(neighbour, probe) === identity(faulted, 'probe');
}

function readProbes(root: Root, neighbour: Target, faulted: Target | undefined): Promise<NeighbourSample>[] {
  const sources = openSources(neighbour, root.home);
  return (['probe', 'service_probe'] as const)
    .filter((probe) => !sharesProbe(neighbour, probe, faulted))
    .map(async (probe) => {
      const sample = await (probe === 'probe' ? sources.probe : sources.service).read();
      const sampledAt = sample.status === 'unknown' ? null : sample.sampledAt;
      return { target: neighbour.id, probe, status: sample.status, sampledAt };
    });
}

export function observerActivities(root: Root, authorise: Authorise): Own {
  return {
    async liveRunInScope() {
      const { scope } = await authorise(['observer']);
      const run = currentRun(root);
      if (!run || !targetsIn(root, scope).some(({ id }) => id === run.target)) return null;
      return { run_id: run.run_id, target: run.target, faultLive: existsSync(root.inflight) };
    },

    async sampleNeighbours(run) {
      const { scope } = await authorise(['observer'], run);
      const targets = targetsIn(root, scope);
      const faulted = targets.find(({ id }) => id === run.target);
      // Those of the same project first, since they are the likeliest to be hurt.
      const isClose = (target: Target): number => Number(target.project === faulted?.project);
      const others = targets.filter((target) => target !== faulted && mayBeRead(target));
      const neighbours = others.sort((a, b) => isClose(b) - isClose(a)).slice(0, MAX_NEIGHBOURS);

      const samples = await Promise.all(neighbours.flatMap((neighbour) => readProbes(root, neighbour, faulted)));
      const shortestSeconds = Math.min(10, ...neighbours.map((neighbour) => neighbour.poll_interval_seconds));
      return {
        samples,
        leftOut: others.length - neighbours.length,
        pollMs: Math.max(shortestSeconds * 1000, SHORTEST_POLL_MS),
        runLive: currentRun(root)?.run_id === run.run_id,
        faultLive: existsSync(root.inflight),
      };
    },
  };
}
