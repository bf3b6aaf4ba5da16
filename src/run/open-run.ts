// This module is a run as its steps see it: a journal, the run's own clock, and the world outside.

import type { Restorer, Stop } from '../claims/timeline.js';
import type { Entry, FaultState } from '../journal/entries.js';
import type { Journal } from '../journal/journal-file.js';
import { CLOCK_STEP_MS } from '../journal/observations.js';
import { type JournalState, runTime, type Viewpoint } from '../journal/state.js';
import type { Action, Target } from '../shared/target.js';
import type { Outside } from './outside.js';

const DEFAULT_ACTION_TIMEOUT_SECONDS = 30;
const ALIVE_EVERY_MS = 1000;
/** A process that misses a whole beat was frozen. */
const FROZEN_MS = 2 * ALIVE_EVERY_MS;

export const timeoutMsOf = (action: Action): number =>
  (action.timeout_seconds ?? DEFAULT_ACTION_TIMEOUT_SECONDS) * 1000;

export class Run {
  readonly target: Target;
  private clockOffsetMs = 0;
  private awakeAt = 0;
  private frozenMs = 0;

  constructor(
    readonly id: string,
    readonly journal: Journal,
    /** The journal folds each new line into this same object. */
    private readonly known: JournalState,
    readonly outside: Outside,
  ) {
    this.target = known.pinned.target;
  }

  /** With every line that anybody has written so far. */
  get state(): JournalState {
    this.journal.read();
    return this.known;
  }

  get view(): Viewpoint {
    return { now: this.now(), stateOf: this.outside.stateOf };
  }

  now(): number {
    return runTime(this.known, this.outside.clock);
  }

  sleep(ms: number): Promise<void> {
    return this.outside.clock.sleep(ms);
  }

  /** Follows the journal until `condition` gives a truthy value, which it returns; or undefined after `timeoutMs`. */
  async waitFor<T>(
    condition: (state: JournalState) => T | false | null | undefined,
    timeoutMs = Infinity,
    everyMs = 20,
  ): Promise<T | undefined> {
    const { clock } = this.outside;
    const deadline = clock.monotonicMs() + timeoutMs;
    for (;;) {
      const value = condition(this.state);
      const leftMs = deadline - clock.monotonicMs();
      if (value || leftMs <= 0) return value || undefined;
      await this.sleep(Math.min(everyMs, leftMs));
    }
  }

  /** False if the root did not take the line, so that others may not see it, or not in its place. */
  async note(entry: Entry): Promise<boolean> {
    const { clock } = this.outside;
    const at = this.now();
    const offsetMs = clock.wallMs() - at;
    // A freeze between the two readings would look like a step.
    if (Math.abs(offsetMs - this.clockOffsetMs) > CLOCK_STEP_MS && this.now() - at < CLOCK_STEP_MS / 10) {
      this.clockOffsetMs = offsetMs;
      void this.journal.append({ type: 'clock_step', offsetMs }, at);
    }
    return this.journal.append(entry, at);
  }

  /** Gives the reason that stands, which is the first. `willRestore` says that the caller goes on to restore. */
  async stop(stop: Stop, by: Restorer, willRestore = false): Promise<Stop> {
    if (!this.state.stop) await this.note({ type: 'stop', stop, by, willRestore });
    return this.state.stop?.stop ?? stop;
  }

  renewLease(): Promise<boolean> {
    return this.note({ type: 'lease', process: this.outside.self });
  }

  /** Runs `beat` each second, for as long as `work` takes. */
  async beating<T>(work: () => Promise<T>, beat = (): Promise<unknown> => this.note({ type: 'alive' })): Promise<T> {
    let isDone = false;
    void (async (): Promise<void> => {
      while (!isDone) {
        this.timeFrozen();
        await Promise.all([beat(), this.sleep(ALIVE_EVERY_MS)]);
      }
    })();
    return work().finally(() => (isDone = true));
  }

  /** A deadline for work that is `beating`. It moves on by any time spent frozen, in which nothing could be tried. */
  allow(ms: number): () => number {
    const deadline = this.now() + ms - this.timeFrozen();
    return () => deadline + this.timeFrozen();
  }

  private timeFrozen(): number {
    const gapMs = Math.floor(this.outside.clock.monotonicMs()) - this.awakeAt;
    this.awakeAt += gapMs;
    if (gapMs > FROZEN_MS) this.frozenMs += gapMs;
    return this.frozenMs;
  }

  /** What `fault_check` says. Any exit but 0 or 1 says nothing. */
  async checkFault(): Promise<FaultState> {
    const result = await this.outside.act('fault_check');
    if (result.ended !== 'exited' || result.code > 1) return 'unknown';
    return result.code === 0 ? 'present' : 'absent';
  }
}
