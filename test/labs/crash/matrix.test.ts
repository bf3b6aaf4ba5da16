import { afterAll, describe, expect, test } from 'vitest';
import { PHASES, Rig } from './rig.js';
import { type Strike, STRIKES } from './strikes.js';

type Cell = [(typeof PHASES)[number], Strike];

// Every phase, mostly with strikes that other tests lack. `npm run test:crash` runs them all.
const SLICE: Cell[] = [
  ['baseline', 'command killed'],
  ['announcing', 'cancelled twice'],
  ['awaiting_approval', 'worker killed, with a standby'],
  ['injecting', 'server killed for good'],
  ['observing', 'reset'],
  ['restoring', 'worker frozen, then woken'],
  ['recording', 'server killed and restarted'],
  ['injecting', 'worker and failsafe killed'],
  ['observing', 'worker, failsafe and command killed'],
  ['observing', 'worker frozen and failsafe killed'],
  ['restoring', 'worker and server killed'],
  ['restoring', 'server and failsafe killed'],
];
const ALL = PHASES.flatMap((phase) => Object.keys(STRIKES).map((strike) => [phase, strike] as Cell));

describe.concurrent('whatever strikes a run, the fault is undone and the run recorded once', () => {
  const idle: Rig[] = [];
  afterAll(() => Promise.all(idle.map((rig) => rig.close())));

  test.for((process.env.CRASH === 'all' ? ALL : SLICE).map((cell, index) => [...cell, index] as const))(
    '%s: %s',
    { timeout: 300_000 },
    async ([phase, strike, index]) => {
      const rig = idle.pop() ?? (await Rig.start());
      try {
        await rig.strike(phase, strike, index);
        await rig.expectNextRunToStart();
        expect((await rig.smith.cli('verify', '--json')).json.damage).toEqual([]);
        idle.push(rig);
      } catch (error) {
        await rig.close();
        throw error;
      }
    },
  );
});
