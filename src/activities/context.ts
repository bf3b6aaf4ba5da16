import { Context } from '@temporalio/activity';
import { ApplicationFailure, type Client } from '@temporalio/client';
import type { Root } from '../adapters/root/root.js';
import { RunFolder } from '../adapters/run/folder.js';
import { readInflight } from '../adapters/run/inflight.js';
import type { RunEvent, RunMilestone } from '../domain/events.js';
import type { TargetSettings } from '../domain/target.js';
import { Run } from '../run/run.js';

/** Runs overlap only while one is being recorded, so few need to stay open. */
const OPEN_RUNS = 4;

/** What a worker gives its activities. */
export class WorkerContext {
  /** Set on shutdown: from then on this worker injects nothing. */
  isLeaving = false;
  /** The runs whose fault this worker has injected or watched. */
  readonly watched = new WeakSet<Run>();
  private readonly runs = new Map<string, Run>();

  constructor(
    readonly root: Root,
    readonly client: Client,
    readonly queue: string,
    readonly linkTo: (runId: string, execution: string) => string | null,
    private readonly onEvent: (event: RunEvent) => void,
  ) {}

  /** One object for each run, so that its activities share a restore that is under way. */
  open(runId: string): Run | undefined {
    const run = this.runs.get(runId) ?? Run.open(new RunFolder(this.root, runId));
    if (run) this.runs.set(runId, run);
    for (const id of [...this.runs.keys()].slice(0, -OPEN_RUNS)) this.runs.delete(id);
    return run;
  }

  /** The run whose fault may be live. */
  inflight(): Run | undefined {
    const inflight = readInflight(this.root);
    return inflight && this.open(inflight.run_id);
  }

  /** The run of the calling experiment. A reset is another execution, and may only stop what the first began. */
  driven(runId: string): Run {
    const run = this.open(runId);
    if (!run) throw ApplicationFailure.nonRetryable('The run is over.');
    if (run.pinned.execution !== currentExecution())
      run.folder.claim('stop', { reason: 'interrupted', detail: 'The workflow was reset.', by: 'workflow' });
    return run;
  }

  publish(runId: string, { id, owner, project, env, blast_radius }: TargetSettings, milestone: RunMilestone): void {
    this.onEvent({ run_id: runId, target: id, owner, project, env, blast_radius, at: Date.now(), ...milestone });
  }
}

export const currentExecution = (): string => Context.current().info.workflowExecution?.runId ?? '';
