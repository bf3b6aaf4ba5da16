// This module lists all that the steps of a run may touch besides their journal. `real-outside.ts` is the host's own;
// the simulator in the tests gives the same steps a made-up one.

import type { ActionResult, Launch } from '../adapters/actions/runner.js';
import type { Sources } from '../adapters/sources/contract.js';
import type { Clock } from '../domain/journal/clock.js';
import type { Entry, ProcessId } from '../domain/journal/entries.js';
import type { Viewpoint } from '../domain/journal/questions.js';
import type { RunRecord } from '../domain/record.js';
import type { Recorded, TurnedAway } from '../domain/run.js';
import type { Stop } from '../domain/timeline.js';

export type ActionName = 'inject' | 'restore' | 'fault_check';

export interface ActionOptions extends Partial<Pick<Launch, 'timeoutMs' | 'admit' | 'isUnwanted'>> {
  /** Runs the scripts as they are now, and not as they were pinned. */
  unpinned?: boolean;
}

export interface Outside {
  clock: Clock;
  self: ProcessId;
  /** A hash of this host's name. */
  host: string;
  stateOf: Viewpoint['stateOf'];
  endGroup(leader: ProcessId): Promise<void>;

  sources(this: void): Sources;
  /** Why the alert sources are not quiet. Looking back for open notices takes many calls, so it is done sparingly. */
  alertObjection(looksBack: boolean): Promise<Stop | undefined>;
  /** The kill switch or a blackout. */
  veto(): Stop | undefined;

  /** Pins the scripts, or says why the actions cannot run. */
  prepare(): Pick<Extract<Entry, { type: 'armed' }>, 'folder' | 'scripts'> | Stop;
  isAnotherFaultLive(): boolean;
  markInflight(): void;
  /** With `mayWaitForService`, it does nothing where a service provides the failsafe. */
  startFailsafe(mayWaitForService: boolean): void;
  auditInject(): Promise<void>;
  act(action: ActionName, options?: ActionOptions): Promise<ActionResult>;
  /** The pinned files that the inject wrote. */
  changedFiles(): string[];
  /** Whether somebody has edited the scripts since they were pinned. */
  areScriptsEdited(): boolean;

  /** Engages the kill switch and tells Slack. It never throws. */
  escalate(detail: string): Promise<void>;
  /** Writes a run's evidence. It is safe to repeat, and throws while the root cannot take it. */
  store(ending: RunRecord | TurnedAway): Promise<Omit<Recorded, 'outcome' | 'record'> | null>;
  tellSlack(text: string): Promise<boolean>;
  /** Brings `.inflight` and the list of open runs in line with the journals. */
  tidy(): void;
}
