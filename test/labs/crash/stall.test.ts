import { rmSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { Installation } from '../../support/installation.js';
import { until } from '../../support/wait.js';
import { World } from '../../support/world.js';

test('a run outlasts a parse of the registry that holds up the heartbeats for more than ten attempts', async () => {
  const world = await World.start();
  const stall = world.path('stall');
  const smith = await Installation.create({
    env: { STALL: stall, NODE_OPTIONS: `--import ${new URL('stall.js', import.meta.url).href}` },
  });
  onTestFinished(async () => {
    await smith.close();
    await world.close();
  });
  smith.enroll(world.target());
  await smith.up({ ui: false });

  writeFileSync(stall, '');
  const run = await smith.submit('staging-proxy');
  const attempt = async () => (await run.describe()).raw.pendingActivities?.[0]?.attempt ?? 0;
  await until('the eleventh attempt', async () => (await attempt()) > 10, 90_000);
  rmSync(stall);

  expect(await run.result()).toMatchObject({ record: { verdict: 'PASS', restore_confirmed: true } });
  expect(world.calls().filter((call) => call === 'inject')).toHaveLength(1);
});
