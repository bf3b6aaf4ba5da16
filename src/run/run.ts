import { join } from 'node:path';
import { type ActionResult, type Launch, runAction } from '../adapters/actions/runner.js';
import type { Pinned } from '../adapters/run/entries.js';
import type { RunFolder } from '../adapters/run/folder.js';
import type { Probe, Sources } from '../adapters/sources/contract.js';
import { openSources } from '../adapters/sources/index.js';
import type { Phase } from '../domain/run.js';
import { type Action, cardOf, type Target, type TargetCard } from '../domain/target.js';
import type { Rules } from '../domain/timeline.js';
import { rulesOf } from '../domain/verdict/judge.js';

const DEFAULT_ACTION_TIMEOUT_SECONDS = 30;
/** A fault that expires by itself gets this long past the maximum duration, so that Smith's restore comes first. */
const TTL_MARGIN_SECONDS = 30;

export const timeoutMsOf = (action: Action): number =>
  (action.timeout_seconds ?? DEFAULT_ACTION_TIMEOUT_SECONDS) * 1000;

/** A run that has passed its gates. It holds the pinned definition in memory, in case the root goes away. */
export class Run {
  readonly target: Target;
  readonly card: TargetCard;
  readonly rules: Rules;
  readonly sources: Omit<Sources, 'mustDeny'> & { mustDeny: Pick<Probe, 'read'> | undefined };

  constructor(
    readonly folder: RunFolder,
    readonly pinned: Pinned,
  ) {
    this.target = pinned.target;
    this.card = cardOf(this.target);
    this.rules = rulesOf(this.card);
    const { mustDeny, ...sources } = openSources(this.target, folder.root.home);
    const read: Probe['read'] = async () => {
      const sampledAt = Date.now();
      const answers = await Promise.all(mustDeny.map((check) => check.readBaseline()));
      const status = answers.some((answer) => answer.status === 'through') ? 'down' : 'up';
      const unknown = answers.find((answer) => answer.status === 'unknown');
      return status === 'up' && unknown ? unknown : { status, sampledAt, latencyMs: null };
    };
    this.sources = { ...sources, mustDeny: mustDeny.length > 0 ? { read } : undefined };
  }

  /** Undefined once the run is over and its definition is gone. */
  static open(folder: RunFolder): Run | undefined {
    const pinned = folder.read('pinned');
    return pinned && new Run(folder, pinned);
  }

  enter(phase: Phase): void {
    if (this.folder.read('progress')?.phase !== phase)
      this.folder.write('progress', { target: this.target.id, phase, since: Date.now() });
  }

  /** The injection window has closed, or will never open. */
  isWindowClosed(): boolean {
    return this.folder.has('restore_at') || this.folder.has('undoing');
  }

  act(
    action: Action,
    log: string,
    launch: Partial<Pick<Launch, 'timeoutMs' | 'admit' | 'isUnwanted'>> = {},
  ): Promise<ActionResult> {
    return runAction({
      action,
      home: this.folder.root.home,
      ttlSeconds: Math.ceil(this.target.max_duration_seconds + TTL_MARGIN_SECONDS),
      stateFolder: this.folder.path,
      timeoutMs: timeoutMsOf(action),
      logFile: join(this.folder.path, `${log}.log`),
      ...launch,
    });
  }

  /** What `fault_check` says. Any exit but 0 or 1 says nothing. */
  async checkFault(check: Action): Promise<'present' | 'absent' | 'unknown'> {
    const result = await this.act(check, 'fault-check');
    if (result.ended !== 'exited' || result.code > 1) return 'unknown';
    return result.code === 0 ? 'present' : 'absent';
  }
}
