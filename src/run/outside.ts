// This module lists all that the steps of a run may touch besides their journal. `real-host.ts` is the host's own;
// the simulator in the tests gives the same steps a made-up one.

import type { Stop } from '../claims/timeline.js';
import type { DrillSteps } from '../drills/steps.js';
import type { RunRecord } from '../evidence/record.js';
import type { ActionResult, Launch } from '../faults/runner.js';
import type { Entry, ProcessId } from '../journal/entries.js';
import type { Clock, Viewpoint } from '../journal/state.js';
import type { FaultRemark } from '../shared/fault-remarks.js';
import type { Sources } from '../sources/source-kind.js';
import type { Recorded, TurnedAway } from './run-request.js';

export type ActionName = 'inject' | 'restore' | 'fault_check';

export interface ActionOptions extends Partial<Pick<Launch, 'timeoutMs' | 'admit' | 'shouldStop'>> {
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
  /** Only of a drill. Its actions go through `act`, as any others do. */
  drill?: Omit<DrillSteps, 'act'> | undefined;
  /** The kill switch or a blackout. */
  veto(): Stop | undefined;
  /** Only hastens a look at `veto`, and may miss a change. Gives how to stop watching. */
  watchKillSwitch?(onChange: () => void): () => void;

  /** Pins the scripts, or says why the actions cannot or may not run. */
  prepare(): Pick<Extract<Entry, { type: 'armed' }>, 'folder' | 'scripts'> | Stop;
  isAnotherFaultLive(): boolean;
  markInflight(): void;
  /** With `mayWaitForService`, it does nothing where a service provides the failsafe. */
  startFailsafe(mayWaitForService: boolean): void;
  auditInject(): Promise<void>;
  act(action: ActionName, options?: ActionOptions): Promise<ActionResult>;
  faultRemarks(): FaultRemark[];
  /** The pinned files that the inject wrote. */
  changedFiles(): string[];
  /** The files that the run's result rests on. */
  fileDigests(): string[] | undefined;
  /** Whether somebody has edited the scripts since they were pinned. */
  areScriptsEdited(): boolean;

  /** Engages the kill switch and tells Slack. It never throws. */
  escalate(detail: string): Promise<void>;
  /** The record, naming the open finding that it repeats, if any. It never throws. */
  withOpenFinding(record: RunRecord): RunRecord;
  /** Writes a run's evidence. It is safe to repeat, and throws while the root cannot take it. */
  store(ending: RunRecord | TurnedAway): Promise<Omit<Recorded, 'outcome' | 'record'> | null>;
  tellSlack(text: string): Promise<boolean>;
  /** Brings `.inflight` and the list of open runs in line with the journals. */
  tidy(): void;
}
