// This module plays one seeded schedule of crashes, freezes and torn writes against a run, and checks Smith's promises.

import { inject } from '../../src/run/inject.js';
import type { Sample } from '../../src/shared/readings.js';
import { chance, Process } from './machine.js';
import { type Scene, Smith } from './smith.js';

/** Strikes fall mostly around these steps, since the others are heartbeats and reads. */
const CLAIMS = new Set([
  'armed',
  'failsafe',
  'launch',
  'inject',
  'go',
  'inject_ended',
  'stop',
  'restorer',
  'end',
  'restore',
  'restored',
  'ending',
  'store',
  'closed',
]);
/** From the last strike, whoever is left has this long to end the run. It is well short of the maximum duration. */
const PATIENCE_MS = 90_000;

export interface Played {
  broken: string[];
  strikes: string[];
  injected: boolean;
  passed: boolean;
}

export async function playCrashes(seed: number): Promise<Played> {
  const dice = chance(seed);
  const broken = new Set<string>();
  const strikes: string[] = [];
  const restores: Process[] = [];
  let [injects, isFaulty, isServiceDown, failuresLeft] = [0, false, false, dice.oneOf(0, 0, 0, 1, 2)];
  let [strikesLeft, calmFrom] = [1 + dice.upTo(3), 0];

  const scene: Scene = {
    sources(reader) {
      const sample = async (isDown: () => boolean): Promise<Sample> => {
        await reader.resume();
        return { status: isDown() ? 'down' : 'up', sampledAt: machine.wallMs(), latencyMs: 1 };
      };
      const probe = (isDown: () => boolean) => ({ fastestPollSeconds: 1, caveats: [], read: () => sample(isDown) });
      const read = async () => ({
        status: 'read',
        alerts: isFaulty ? [{ state: 'firing', beganAt: machine.wallMs() }] : [],
      });
      const alerts = [{ fastestPollSeconds: 1, read }] as never;
      return { probe: probe(() => isFaulty), service: probe(() => isFaulty && isServiceDown), mustDeny: [], alerts };
    },
    begin(name, process) {
      if (name === 'inject') {
        if (++injects > 1) broken.add('The inject ran twice.');
        // It lands at its end, which is the worst for a restore that overtakes it.
        return { takesMs: dice.oneOf(10, 10, 800, 8000), end: () => ((isFaulty = true), 0) };
      }
      if (restores.some(({ isDead }) => !isDead)) broken.add('Two restores overlapped.');
      // Losing the root between an inject's two lines can bring on one needless restore, with nothing injected.
      const isNeedless = injects === 0 && machine.files[0]!.state === 'gone';
      if (smith.records.length > 0 && !isNeedless) broken.add('A restore began after the record was written.');
      restores.push(process);
      return { takesMs: dice.oneOf(10, 10, 800, 7000), end: () => (failuresLeft-- > 0 ? 1 : ((isFaulty = false), 0)) };
    },
  };
  // A long hold ends early only if a breaker is still there to see the breach.
  const isHeldForLong = dice.odds(0.15);
  const smith = new Smith({ min_hold_seconds: isHeldForLong ? 250 : dice.oneOf(0, 1) }, scene);
  const { machine } = smith;
  machine.shortestSleepMs = 400;

  const alive = (role: string) => machine.processes.filter((process) => process.role === role && !process.isDead);
  const later = (ms: number, event: () => void) => {
    calmFrom = Math.max(calmFrom, machine.now + ms);
    machine.after(ms, event);
  };
  const mayRestart = () => dice.odds(0.7) && later(dice.upTo(6000), () => smith.startWorker());
  const freeze = (process: Process | undefined, ms: number) => {
    if (process) process.frozenUntil = machine.now + ms;
    later(ms, () => undefined);
  };
  const other = (process: Process) => alive(process.role === 'worker' ? 'failsafe' : 'worker')[0];
  const STRIKES: Record<string, (process: Process) => unknown> = {
    crash: (process) => (process.kill(), process.role === 'worker' && mayRestart()),
    'torn write': (process) => ((process.tearsAt = dice.upTo(99) / 100), mayRestart()),
    freeze: (process) => freeze(process, dice.oneOf(4500, 6000, 12_000, 25_000)),
    pause: (process) => freeze(process, dice.upTo(1500)),
    'pause, and kill switch': (process) => (freeze(process, dice.upTo(1500)), (smith.isKillSwitchEngaged = true)),
    'crash of the other': (process) => (other(process)?.kill(), mayRestart()),
    'freeze of the other': (process) => freeze(other(process), dice.upTo(12_000)),
    'crash of both': (process) => (other(process)?.kill(), process.kill(), mayRestart()),
    'power cut': () => (machine.cutPower(), mayRestart()),
    'Temporal down': () => (
      (smith.isTemporalUp = false),
      dice.odds(0.5) && later(dice.upTo(9000), () => (smith.isTemporalUp = true))
    ),
    'root deleted': () => (machine.files[0]!.state = 'gone'),
    'root full': () => {
      const root = machine.files[0]!;
      if (root.state === 'fine') root.state = 'full';
      later(dice.upTo(5000), () => root.state === 'full' && (root.state = 'fine'));
    },
    breach: () => (isServiceDown = true),
    reset: () => (smith.startWorker(), void smith.activity('inject', inject, 1).catch(() => undefined)),
    terminate: () => void smith.restoreAndRecord({ reason: 'interrupted' }, 'guard'),
    'recover, at any time': () => void smith.rescue(smith.open(new Process(machine, 'command'))),
  };
  machine.onStep = (process, step) => {
    const odds = CLAIMS.has(step) ? (injects > 0 || step === 'inject' || step === 'go' ? 0.07 : 0.02) : 0.006;
    if (strikesLeft === 0 || !dice.odds(odds)) return;
    const name = dice.oneOf(...Object.keys(STRIKES));
    strikesLeft -= 1;
    strikes.push(`${name} (${process.role}, at ${step}, ${machine.now} ms)`);
    calmFrom = Math.max(calmFrom, machine.now);
    STRIKES[name]!(process);
  };

  if (isHeldForLong) later(6000, () => (isServiceDown = true));
  smith.startWorker();
  if (dice.odds(0.3)) smith.startWorker();
  void smith.workflow();
  const onlooker = smith.open(new Process(machine, 'onlooker'));
  const isActing = () => ['inject', 'restore', 'failsafe'].some((role) => alive(role).length > 0);
  const isNobodyLeft = () => alive('worker').length + alive('command').length === 0 && !isActing();
  const isOver = () =>
    machine.now >= calmFrom && (isNobodyLeft() || (!isActing() && onlooker.state.closed !== undefined));
  await machine.runUntil(
    () =>
      isOver() ||
      machine.now > calmFrom + PATIENCE_MS ||
      (!smith.isTemporalUp && injects === 0 && machine.now > calmFrom + 10_000),
  );

  strikesLeft = 0;
  if (isNobodyLeft()) {
    const run = smith.open(new Process(machine, 'command'));
    if (run.state.armed && !run.state.closed) void smith.rescue(run);
    calmFrom = machine.now;
    await machine.runUntil(
      () => !run.state.armed || run.state.closed !== undefined || machine.now > calmFrom + PATIENCE_MS,
    );
  }
  // Whoever wakes or lands late must change nothing.
  const endedAt = machine.now;
  await machine.runUntil(() => machine.now > endedAt + 1000 && alive('inject').length === 0);

  const records = new Set(smith.records.map((record) => JSON.stringify(record)));
  if (isFaulty) broken.add('The fault is still live.');
  if (records.size > 1) broken.add('The run has two records.');
  if (injects > 0 && !smith.records[0]?.restore_confirmed)
    broken.add('The run injected, and no record confirms its restore.');
  return { broken: [...broken], strikes, injected: injects > 0, passed: smith.records[0]?.verdict === 'PASS' };
}

/** The first of these seeds that breaks a promise, described; undefined if none does. */
export const firstBroken =
  (play: typeof playCrashes) =>
  async (from: number, to: number, onPlayed = (played: Played) => void played) => {
    for (let seed = from; seed < to; seed++) {
      const played = await play(seed);
      if (played.broken.length > 0)
        return `Seed ${seed}: ${played.broken.join(' ')} Strikes: ${played.strikes.join('; ')}`;
      onPlayed(played);
    }
    return undefined;
  };

export const firstBrokenCrash = firstBroken(playCrashes);
