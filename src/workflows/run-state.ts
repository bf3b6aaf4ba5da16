import { defineQuery, defineSignal, setCurrentDetails, setHandler, workflowInfo } from '@temporalio/workflow';
import { type Answer, approvalObjection, parseAnswer } from '../domain/answers.js';
import { EXPERIMENT } from '../domain/protocol.js';
import { runPage } from '../domain/run-page.js';
import type { Outcome, Phase, RunRequest, RunStatus, TurnedAway } from '../domain/run.js';
import type { Stop } from '../domain/timeline.js';

export type Decision = Answer & { event: 'approval' | 'decline' };

/** What an experiment shows to the outside, and what it has been told. No handler here throws or waits. */
export class RunState {
  readonly id = workflowInfo().workflowId;
  readonly status: RunStatus;
  /** The host whose workers run the actions; null if any may. */
  host: string | null = null;
  /** When the run was last asked for: its start, its turn or its approval. */
  goAheadAt = workflowInfo().startTime.getTime();
  decision: Decision | undefined;
  ending: Stop | TurnedAway | undefined;
  isWatchdogRunning = false;

  constructor(readonly request: RunRequest) {
    this.status = {
      run_id: this.id,
      target: request.target,
      requested_by: request.requested_by,
      phase: 'preflight',
      since: Date.now(),
      preflight: null,
      link: null,
      announced: 'not_reached',
      approved_by: null,
      ignored: null,
      pending_answers: 0,
      to_sign: null,
      fault_at: null,
      detected_at: null,
      alerted_at: [],
      ticket_commented: false,
    };
    // Set before anything is awaited: a signal with no handler is kept, and would approve in advance.
    setHandler(defineSignal<[unknown]>(EXPERIMENT.approve), (payload) => this.hear('approval', payload), {
      description: 'Let this run inject its fault.',
    });
    setHandler(defineSignal<[unknown]>(EXPERIMENT.decline), (payload) => this.hear('decline', payload), {
      description: 'End this run without injecting.',
    });
    setHandler(defineSignal(EXPERIMENT.kill), () => this.end({ reason: 'kill_switch' }), {
      description: 'Stop this run and restore.',
    });
    setHandler(defineQuery<RunStatus>(EXPERIMENT.status), () => this.status);
  }

  enter(phase: Phase, outcome?: Outcome): void {
    Object.assign(this.status, { phase, since: Date.now() });
    setCurrentDetails(runPage(this.status, outcome));
  }

  /** The first reason to end stands. */
  end(ending: Stop | TurnedAway | null | undefined): void {
    this.ending ??= ending ?? undefined;
  }

  private hear(event: Decision['event'], payload: unknown): void {
    const answer = parseAnswer(payload);
    const why = this.objectionTo(event, answer);
    if (answer && !why) this.decision = { event, ...answer };
    if (why) this.status.ignored = { count: (this.status.ignored?.count ?? 0) + 1, why };
    if (this.status.phase !== 'done') setCurrentDetails(runPage(this.status));
  }

  private objectionTo(event: Decision['event'], answer: Answer | undefined): string | undefined {
    if (this.status.phase !== 'awaiting_approval' || this.decision) return 'The run was not waiting for an answer.';
    if (!answer) return 'The payload must be empty, a name in quotes, or {"by": …, "reason": …}.';
    const approvers = this.status.preflight?.card?.approvers;
    return event === 'approval' ? approvalObjection(answer.by, approvers, this.request.requested_by) : undefined;
  }
}
