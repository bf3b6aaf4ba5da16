// This module is the installation that the benchmark measures.

import { rmSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Installation } from '../test/support/installation.js';
import { startSlack } from '../test/support/slack.js';
import { until } from '../test/support/wait.js';
import { World } from '../test/support/world.js';
import type { Builds } from './builds.js';
import type { Pair, Row, Rows } from './figures.js';

/** Long enough for the steps that follow an inject to have started. */
export const SETTLE_MS = 500;

/** An installation with Slack set up, and a target whose actions note when they start. */
export interface Bench {
  smith: Installation;
  world: World;
  enroll(this: void, overrides?: Record<string, unknown>): void;
  /** Starts a run, and gives its id once its fault has been live for a moment. */
  liveFault(this: void, overrides?: Record<string, unknown>): Promise<string>;
  /** The time from `strike` to the first line of the restore action. Calls `mend`, and waits for the run to end. */
  timeToRestore(this: void, runId: string, strike: () => unknown, mend?: () => unknown): Promise<number>;
  close(this: void): Promise<void>;
}

async function openBench(program: string): Promise<Bench> {
  const [world, slack] = await Promise.all([World.start(), startSlack()]);
  const smith = await Installation.create({ env: { ...slack.env, SMITH_DEBUG: '1' } });
  smith.program = program;
  // With no clones, no investigator can quarantine a target that is aborted again and again.
  smith.write('config.yaml', 'replication: { global_ceiling: 0 }\n');
  const enroll = (overrides = {}): void => {
    world.reset();
    smith.enroll(world.target({ baseline_samples: 1, service_poll_interval_seconds: 0.1, ...overrides }));
  };
  return {
    smith,
    world,
    enroll,
    async liveFault(overrides = {}) {
      enroll({ min_hold_seconds: 80, poll_interval_seconds: 1, ...overrides });
      const { workflowId } = await smith.submit('staging-proxy');
      await until('the fault', world.isFaulty);
      await sleep(SETTLE_MS);
      return workflowId;
    },
    async timeToRestore(runId, strike, mend) {
      const struckAt = Date.now();
      await strike();
      await until('the restore', () => world.calls().includes('restore'));
      const elapsedMs = statSync(world.path('calls')).mtimeMs - struckAt;
      world.set({ service: 'up' });
      await mend?.();
      await smith.outcome(runId);
      rmSync(smith.root.killSwitch, { force: true });
      return elapsedMs;
    },
    async close() {
      await smith.close();
      await Promise.all([world.close(), slack.stop()]);
    },
  };
}

/** Gives each build an installation of its own, for as long as `measure` takes. */
export async function* onBenches(builds: Builds, measure: (benches: Pair<Bench>) => Rows): AsyncIterable<Row> {
  const now = await openBench(builds.now);
  const before = builds.before === undefined ? undefined : await openBench(builds.before);
  try {
    yield* await measure({ now, before });
  } finally {
    await Promise.all([now.close(), before?.close()]);
  }
}
