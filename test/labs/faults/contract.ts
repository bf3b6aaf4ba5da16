// This module is the contract that every built-in fault keeps. It judges by what the thing itself shows, never by what
// the fault's script says.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { until } from '../../support/wait.js';
import { type Place, trial } from './trial.js';

export interface Subject {
  fault(): object;
  place(): Place;
  isBroken(): boolean | Promise<boolean>;
  /** All of the surroundings that the fault could touch, less what changes by itself. A restore must bring it back. */
  picture(): unknown;
  /** The same fault, on something that cannot be looked at. */
  unseeable(): { fault?: object; place?: Place };
}

export function keepsTheContract(subject: Subject) {
  const run = () => trial(subject.fault(), subject.place());
  const untilBroken = () => until('the fault', () => subject.isBroken());
  const untilWhole = () => until('the fault to end', async () => !(await subject.isBroken()));

  /** A test after which the surroundings must be as they were before it. */
  const leavesNoTrace = (name: string, steps: () => Promise<void>) =>
    test(name, async () => {
      const before = await subject.picture();
      await steps();
      // What follows from a restore, such as a controller's new pod, may take a moment.
      await expect.poll(() => subject.picture(), { timeout: 30_000 }).toEqual(before);
    });

  leavesNoTrace(
    'examining changes nothing, the check follows the fault, and restore is safe twice and leaves nothing running',
    async () => {
      const one = run();
      expect([await one.examine(), await one.check()]).toEqual(['done', 'absent']);
      expect([await subject.isBroken(), readdirSync(one.folder), one.processes()]).toEqual([false, [], []]);
      expect(await one.inject()).toBe('done');
      await untilBroken();
      expect(await one.check()).toBe('present');
      expect([await one.restore(), await subject.isBroken(), await one.check()]).toEqual(['done', false, 'absent']);
      expect([await one.restore(), await subject.isBroken()]).toEqual(['done', false]);
      await one.untilNothingRuns();
    },
  );

  leavesNoTrace("a fault that is there already is seen and refused, and no other run's restore ends it", async () => {
    const [earlier, first, second] = [run(), run(), run()];
    expect([await earlier.inject(), await earlier.restore(), await first.inject()]).toEqual(['done', 'done', 'done']);
    await untilBroken();
    expect(await second.check()).toBe('present');
    expect(await second.inject()).toMatch(/^exit 2: .*already/s);
    expect([await second.restore(), await earlier.restore(), await first.check()]).toEqual(['done', 'done', 'present']);
    await untilBroken();
    expect([await first.restore(), await subject.isBroken()]).toEqual(['done', false]);
  });

  leavesNoTrace('an inject that arrives after its restore changes nothing', async () => {
    const one = run();
    expect(await one.restore()).toBe('done');
    expect([await one.inject(), await subject.isBroken()]).toEqual([expect.stringMatching(/^exit 2/), false]);
  });

  leavesNoTrace("the fault expires with no restore, even if the run's folder is deleted", async () => {
    const one = run();
    expect(await one.inject(1.5)).toBe('done');
    rmSync(one.folder, { recursive: true });
    await one.untilNothingRuns();
    await untilWhole();
  });

  leavesNoTrace("restore works though the run's folder has been deleted", async () => {
    const one = run();
    expect(await one.inject()).toBe('done');
    await untilBroken();
    rmSync(one.folder, { recursive: true });
    expect(await one.restore()).toBe('done');
    await one.untilNothingRuns();
    expect([await subject.isBroken(), await one.check()]).toEqual([false, 'absent']);
  });

  leavesNoTrace('the check says unknown where it cannot look, and the inject refuses', async () => {
    const { fault, place } = subject.unseeable();
    const one = trial({ ...subject.fault(), ...fault }, place ?? subject.place());
    expect([await one.check(), await one.inject()]).toEqual(['unknown', expect.stringMatching(/^exit 2: .*smith: /s)]);
    expect(await subject.isBroken()).toBe(false);
  });
}

/** The picture of a lone process: whether it is stopped, and which signals wait for it or are held off. */
export const signalState = (pid: number) =>
  readFileSync(`/proc/${pid}/status`, 'utf8')
    .replace(/^State:\s*[RSD].*/m, 'State: running')
    .match(/^(State|PPid|Sig(Pnd|Blk|Ign)|ShdPnd):.*/gm);
