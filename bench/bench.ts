// This module is the installation that the benchmark measures.

import { rmSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Installation } from '../test/support/installation.js';
import { startSlack } from '../test/support/slack.js';
import { until } from '../test/support/wait.js';
import { World } from '../test/support/world.js';

/** An installation with Slack set up, and a target whose actions note when they start. */
export interface Bench {
  smith: Installation;
  world: World;
  enroll(this: void, overrides?: Record<string, unknown>): void;
  /** Starts a run, and gives its id once its fault has been live for a moment. */
  liveFault(this: void, overrides?: Record<string, unknown>): Promise<string>;
  /** The time from `strike` to the first line of the restore action. Calls `mend`, and waits for the run to end. */
  timeToRestore(this: void, runId: string, strike: () => unknown, mend?: () => unknown): Promise<number>;
}

export async function withBench<T>(measure: (bench: Bench) => Promise<T>): Promise<T> {
  const [world, slack] = await Promise.all([World.start(), startSlack()]);
  const smith = await Installation.create({ env: { ...slack.env, SMITH_DEBUG: '1' } });
  // With no clones, no investigator can quarantine a target that is aborted again and again.
  smith.write('config.yaml', 'replication: { global_ceiling: 0 }\n');
  const enroll = (overrides = {}): void => {
    world.reset();
    smith.enroll(world.target({ baseline_samples: 1, service_poll_interval_seconds: 0.1, ...overrides }));
  };
  try {
    return await measure({
      smith,
      world,
      enroll,
      async liveFault(overrides = {}) {
        enroll({ min_hold_seconds: 80, poll_interval_seconds: 1, ...overrides });
        const runId = await smith.start('staging-proxy');
        await smith.phase(runId, 'observing');
        await sleep(700);
        return runId;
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
    });
  } finally {
    await smith.close();
    await Promise.all([world.close(), slack.stop()]);
  }
}
