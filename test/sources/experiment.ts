import { expect, onTestFinished } from 'vitest';
import { Installation } from '../support/installation.js';
import { until } from '../support/wait.js';
import { World } from '../support/world.js';

/** An installation with the one target `proxy-1`, for the length of a test. */
export async function enrolled(settings: object = {}, env: Record<string, string> = {}) {
  const [world, smith] = await Promise.all([World.start(), Installation.create({ env })]);
  onTestFinished(() => smith.close().then(() => world.close()));
  smith.enroll(world.target({ id: 'proxy-1', ...settings }));
  return { world, smith };
}

/** Runs a whole experiment, calls `raise` once its fault is live, and returns its record. */
export async function runExperiment(
  settings: object,
  raise: (smith: Installation) => Promise<unknown>,
  env?: Record<string, string>,
) {
  const { world, smith } = await enrolled({ late_grace_seconds: 0, ...settings }, env);
  await smith.up();
  const run = smith.spawn('run', 'proxy-1', '--yes', '--json');
  await until('the fault', () => world.isFaulty() || run.child.exitCode !== null);
  await raise(smith);
  await run.done;
  expect(smith.records(), run.output()).toMatchObject([{ restore_confirmed: true }]);
  expect(world.isFaulty()).toBe(false);
  return smith.records()[0]!;
}
