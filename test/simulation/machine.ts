// This module is a made-up host: a clock that jumps from timer to timer, processes that can crash or freeze between any
// two steps, and a disk whose writes can tear. Smith's real steps run on it.

import type { Pinned, ProcessId } from '../../src/journal/entries.js';
import { Journal, type JournalFile, textOf } from '../../src/journal/journal-file.js';
import type { Clock } from '../../src/journal/state.js';

export const EPOCH = 1_800_000_000_000;
const forever = () => new Promise<never>(() => undefined);

/** A seeded source of chance (mulberry32). */
export function chance(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  const next = () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  return {
    odds: (probability: number) => next() < probability,
    upTo: (most: number) => Math.floor(next() * (most + 1)),
    oneOf: <T>(...choices: T[]) => choices[Math.floor(next() * choices.length)]!,
  };
}

export class DiskFile {
  bytes = Buffer.allocUnsafe(16_384);
  size = 0;
  synced = 0;
  state: 'fine' | 'full' | 'gone' = 'fine';

  write(text: string) {
    if (this.size + 3 * text.length > this.bytes.length)
      this.bytes = Buffer.concat([this.bytes], 2 * this.size + 3 * text.length);
    this.size += this.bytes.write(text, this.size);
  }
}

/** True time, which several machines can share. */
export class Time {
  /** Milliseconds since the start. */
  now = 0;
  private readonly timers: { at: number; fire: () => void }[] = [];

  after(ms: number, fire: () => void) {
    const at = this.now + ms;
    // The next to fire is last.
    this.timers.splice(this.timers.findLastIndex((timer) => timer.at > at) + 1, 0, { at, fire });
  }

  async runUntil(isOver: () => boolean) {
    for (;;) {
      await new Promise(setImmediate);
      const next = this.timers.pop();
      if (!next || isOver()) return;
      this.now = next.at;
      next.fire();
    }
  }
}

export class Machine {
  wallOffsetMs = 0;
  monotonicOffsetMs = 0;
  boot = 1;
  /** A sleep lasts at least this long, as on a busy host. */
  shortestSleepMs = 1;
  readonly processes: Process[] = [];
  /** The journal's copy in the root, and the one in the state folder. */
  readonly files: DiskFile[];
  /** Called before each step of each process, and may strike it. */
  onStep: (process: Process, step: string) => void = () => undefined;

  constructor(
    private readonly time = new Time(),
    copies = 2,
  ) {
    this.files = Array.from({ length: copies }, () => new DiskFile());
  }

  get now() {
    return this.time.now;
  }

  /** Begins the journal. */
  admit(pinned: Pinned) {
    for (const file of this.files) {
      file.write(textOf([{ type: 'admitted', pinned, writer: 'admission', n: 1, at: this.wallMs() }]));
      file.synced = file.size;
    }
  }

  wallMs = () => EPOCH + this.now + this.wallOffsetMs;

  after = (ms: number, fire: () => void) => this.time.after(ms, fire);
  runUntil = (isOver: () => boolean) => this.time.runUntil(isOver);
  sleep = (ms: number) => new Promise<void>((wake) => this.after(ms, wake));

  stateOf = ({ pid, space }: ProcessId) => {
    if (space !== `${this.boot}`) return 'out_of_sight' as const;
    return this.processes[pid]!.isDead ? ('ended' as const) : ('running' as const);
  };

  cutPower() {
    for (const process of this.processes) process.kill();
    for (const file of this.files) file.size = file.synced;
    this.boot += 1;
  }
}

export class Process {
  readonly id: ProcessId;
  isDead = false;
  frozenUntil = 0;
  /** Its next write stops after this share of its bytes, and it dies. */
  tearsAt: number | undefined;
  readonly onDeath: (() => void)[] = [];

  constructor(
    readonly machine: Machine,
    readonly role: string,
  ) {
    this.id = { pid: machine.processes.push(this) - 1, started: '', space: `${machine.boot}` };
  }

  get isFrozen() {
    return this.frozenUntil > this.machine.now;
  }

  kill() {
    if (this.isDead) return;
    this.isDead = true;
    for (const hear of this.onDeath) hear();
  }

  /** Goes on only when this process can. */
  async resume() {
    while (this.isFrozen && !this.isDead) await this.machine.sleep(this.frozenUntil - this.machine.now);
    if (this.isDead) await forever();
  }

  async step(name: string) {
    await this.resume();
    this.machine.onStep(this, name);
    await this.resume();
  }

  async wait(ms: number) {
    await this.machine.sleep(ms);
    await this.resume();
  }

  clock(): Clock {
    const { machine } = this;
    return {
      boot: `${machine.boot}`,
      wallMs: machine.wallMs,
      monotonicMs: () => machine.now + machine.monotonicOffsetMs,
      sleep: (ms) => this.wait(Math.max(Math.ceil(ms), machine.shortestSleepMs)),
    };
  }

  journal() {
    const open = (file: DiskFile): JournalFile => ({
      append: async (text, sync) => {
        const type = /"type":"(\w+)"/.exec(text)![1]!;
        await this.step(type);
        if (file.state !== 'fine') return false;
        file.write(this.tearsAt === undefined ? text : text.slice(0, Math.floor(text.length * this.tearsAt)));
        if (this.tearsAt !== undefined) this.kill();
        else if (sync) file.synced = file.size;
        await this.step(type);
        return true;
      },
      readFrom: (offset) => file.bytes.subarray(offset, file.state === 'gone' ? offset : Math.max(offset, file.size)),
    });
    return new Journal(this.machine.files.map(open), `${this.role}-${this.id.pid}`);
  }
}
