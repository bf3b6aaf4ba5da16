import { rmSync } from 'node:fs';
import { afterAll, beforeAll, beforeEach } from 'vitest';
import { Installation } from './installation.js';
import { type Behaviour, World } from './world.js';

/** One installation and one world for a whole test file, healthy again before each test. */
export async function useStage({ engine = true, env = {} }: { engine?: boolean; env?: Record<string, string> } = {}) {
  const world = await World.start();
  const smith = await Installation.create({ env });
  // With no clones, no investigator can quarantine the target between tests.
  smith.write('config.yaml', 'replication: { global_ceiling: 0 }\n');
  beforeAll(async () => void (engine && (await smith.up({ ui: false }))));
  beforeEach(() => {
    world.reset();
    smith.enroll(world.target());
    for (const path of [smith.root.killSwitch, smith.root.blackout]) rmSync(path, { force: true });
  });
  afterAll(async () => {
    await smith.close();
    await world.close();
  });

  function arrange(behaviour: Partial<Behaviour> = {}, overrides: Record<string, unknown> = {}) {
    world.reset(behaviour);
    smith.enroll(world.target(overrides));
  }

  return {
    world,
    smith,
    arrange,
    run(behaviour: Partial<Behaviour> = {}, overrides: Record<string, unknown> = {}) {
      arrange(behaviour, overrides);
      return smith.cli('run', 'staging-proxy', '--yes', '--json');
    },
    /** Starts a run whose fault stays until something stops it. */
    async liveFault(behaviour: Partial<Behaviour> = {}, overrides: Record<string, unknown> = {}) {
      arrange(behaviour, { min_hold_seconds: 80, ...overrides });
      const runId = await smith.start('staging-proxy');
      await smith.phase(runId, 'observing');
      return runId;
    },
  };
}
