// This module holds the state of one experiment's workflow.
import { defineQuery, defineSignal, setCurrentDetails, setHandler, workflowInfo } from '@temporalio/workflow';
import type { Stop } from '../claims/timeline.js';
import { runPage } from '../run/messages.js';
import type { Outcome, Phase, RunRequest, RunStatus, TurnedAway } from '../run/run-request.js';
import { EXPERIMENT } from '../shared/protocol.js';
import { hearAcknowledgements } from './acknowledgements.js';
import { Answers } from './answers.js';

/** What an experiment shows to the outside, and what it has been told. No handler here throws or waits. */
export class RunState {
  readonly id = workflowInfo().workflowId;
  readonly status: RunStatus;
  readonly answers: Answers;
  /** The host whose workers run the actions; null if any may. */
  host: string | null = null;
  /** When the run was last asked for: its start, its turn or its approval. */
  goAheadAt = workflowInfo().startTime.getTime();
  ending: Stop | TurnedAway | undefined;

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
    this.answers = new Answers(request.target, this.status, () => {
      if (this.status.phase !== 'done') setCurrentDetails(runPage(this.status));
    });
    hearAcknowledgements((why) => this.answers.ignore(why));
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
}
