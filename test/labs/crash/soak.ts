import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Rig } from './rig.js';
import { type Strike, STRIKES } from './strikes.js';

const RUNS = Number(process.env.SOAK_RUNS ?? 200);
const SEED = Number(process.env.SOAK_SEED ?? 2027);
const RIGS = 4;
/** About as long as a run takes when nothing strikes it. */
const RUN_MS = 6500;

test(`${RUNS} runs, struck at random moments, strand no fault`, { timeout: RUNS * 60_000 }, async () => {
  const strikes = fc.constantFrom(...(Object.keys(STRIKES) as Strike[]));
  const plan = fc.sample(fc.tuple(fc.nat(RUN_MS), strikes, fc.nat(100)), { seed: SEED, numRuns: RUNS, unbiased: true });
  const tally: Record<string, number> = {};
  const failures: string[] = [];

  async function work() {
    let rig = await Rig.start();
    for (let step = plan.shift(); step; step = plan.shift()) {
      try {
        const result = await rig.strike(...step);
        for (const key of Object.entries(result).map((entry) => entry.join(' '))) tally[key] = (tally[key] ?? 0) + 1;
      } catch (error) {
        failures.push(`${step.join(', ')}: ${error}`);
        console.error(failures.at(-1));
        await rig.close();
        rig = await Rig.start();
      }
    }
    await rig.expectNextRunToStart().finally(() => rig.close());
  }

  await Promise.all(Array.from({ length: RIGS }, work));
  console.log(
    Object.entries(tally)
      .sort()
      .map((entry) => entry.join(': '))
      .join('\n'),
  );
  expect(failures).toEqual([]);
});
