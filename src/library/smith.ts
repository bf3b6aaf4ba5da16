// This module describes the library to its users. Its comments are shipped with the types.

import type { RunRecord } from '../evidence/record.js';
import type { DueList, Verification } from '../report/evidence-screens.js';
import type { Coverage } from '../rules/coverage/coverage.js';
import type { ScanResult } from '../rules/scan/result.js';
import type { Phase, TurnedAway } from '../run/run-request.js';
import type { Status } from '../status/overview.js';
import type { AbortOptions, AbortResult } from './abort.js';
import type { Ready } from './dry-run.js';
import type { DueOptions } from './due.js';
import type { ScanScope } from './scan.js';
import type { ServerOptions } from './servers.js';
import type { VerifyOptions } from './verify.js';

/** A record, which has a `verdict`, or else a run that was turned away, which has an `outcome` and injected nothing. */
export type RunResult = (RunRecord & { outcome?: undefined }) | (TurnedAway & { verdict?: undefined });

export type DryRunResult = Ready | TurnedAway;

/** A run gives `phase` and `note`, and may skip a short phase. A note's text is for people. A scan gives `scan`. */
export type Progress =
  | { type: 'phase'; run_id: string; phase: Phase }
  | { type: 'note'; text: string }
  | { type: 'scan'; done: number; total: number };

export interface OpenOptions {
  /** The default is SMITH_ROOT, or the nearest folder upward with review-resilience/smith. */
  root?: string;
}

export interface ProgressOptions {
  /** If it throws, a run is aborted, and the call rejects with that error once it is over. */
  onProgress?: (event: Progress) => void;
}

export interface RunOptions extends ProgressOptions {
  /** Aborts this run as Ctrl-C does. The result comes after the restore. */
  signal?: AbortSignal;
  /** The SSH key that signs the request, for a target with `signed_approval`. The default is the agent's. */
  key?: string;
}

/** Each method gives what its command prints with `--json`. */
export interface Smith {
  /** Runs the experiment of a target, or of the Linear ticket that names one. It posts to Slack, and never approves. */
  run(target: string, options?: RunOptions): Promise<RunResult>;
  /** Checks the gates, and changes nothing. */
  dryRun(target: string): Promise<DryRunResult>;
  status(): Promise<Status>;
  /** Finds the rules that cannot fire, or would reach nobody. With a server named, it needs no root. */
  scan(options?: ScanScope & ProgressOptions): Promise<ScanResult>;
  coverage(options?: ServerOptions & ProgressOptions): Promise<Coverage>;
  due(options?: DueOptions): Promise<DueList>;
  verify(options?: VerifyOptions): Promise<Verification>;
  /** Engages the kill switch, which stops every run and stays on until `smith resume`. */
  abort(options?: AbortOptions): Promise<AbortResult>;
  /** Aborts this object's runs, waits for their restores, and stops the engine that they started. */
  close(): Promise<void>;
}
