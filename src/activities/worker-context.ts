// This module is what a worker gives its activities, and how they take the installation's one turn.

import { Context } from '@temporalio/activity';
import { ApplicationFailure, type Client } from '@temporalio/client';
import type { RunEvent, RunMilestone } from '../clones/run-events.js';
import { readDay } from '../game-days/day-file.js';
import { outcomeOfRun } from '../journal/current-run.js';
import type { Root } from '../platform/root.js';
import { isRunning, takeSlot } from '../platform/temporal/control-client.js';
import { driving } from '../run/drive.js';
import { findObstacle, type Obstacle } from '../run/gates.js';
import type { Run } from '../run/open-run.js';
import { openRun } from '../run/real-host.js';
import type { TargetSettings } from '../shared/target.js';

export class WorkerContext {
  /** Set on shutdown: from then on this worker injects nothing. */
  isLeaving = false;
  /** The last run whose fault this worker has injected or held. */
  holding: Run | undefined;

  constructor(
    readonly root: Root,
    readonly client: Client,
    readonly queue: string,
    readonly linkTo: (runId: string, execution: string) => string | null,
    private readonly onEvent: (event: RunEvent) => void,
  ) {}

  open(runId: string): Run | undefined {
    return this.holding?.id === runId ? this.holding : openRun(this.root, runId);
  }

  /** The run of the calling experiment. A reset is another execution, and may only stop what the first began. */
  async driven(runId: string): Promise<Run> {
    const run = this.open(runId);
    if (!run || run.state.closed) throw ApplicationFailure.nonRetryable('The run is over.');
    if (run.state.pinned.execution !== currentExecution())
      await run.stop({ reason: 'interrupted', detail: 'The workflow was reset.' }, 'workflow');
    if (run.state.lease?.writer !== run.journal.writer && !run.state.armed) await run.renewLease();
    return run;
  }

  /** Keeps the lease for as long as `work` takes, and Temporal says that the calling workflow runs. */
  withLease<T>(run: Run, work: () => Promise<T>): Promise<T> {
    const { workflowId = run.id, runId } = Context.current().info.workflowExecution ?? {};
    return driving(run, () => isRunning(this.client, workflowId, runId).catch(() => false), work);
  }

  publish(runId: string, { id, owner, project, env, blast_radius }: TargetSettings, milestone: RunMilestone): void {
    this.onEvent({ run_id: runId, target: id, owner, project, env, blast_radius, at: Date.now(), ...milestone });
  }
}

export const currentExecution = (): string => Context.current().info.workflowExecution?.runId ?? '';

export async function claimTurn({ root, client, queue }: WorkerContext, id: string): Promise<Obstacle | null> {
  const obstacle = findObstacle(root, id);
  if (obstacle) return obstacle;
  // The slot is free between two runs of a game day, and nothing else may slip in there.
  const day = readDay(root);
  const isOthers = day !== undefined && day.phase !== 'done' && id !== day.id && id !== day.current;
  if (isOthers && (await isRunning(client, day.id, day.execution))) return { run_id: day.id, why: 'in_flight' };
  const holder = await takeSlot(client, queue, id, (other) => outcomeOfRun(root, other) !== undefined);
  return holder === id ? null : { run_id: holder, why: 'in_flight' };
}
