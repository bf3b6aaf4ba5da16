// This module holds what a game day shows to the outside, and what it has been told. No handler here throws or waits.
import {
  CancellationScope,
  defineQuery,
  defineSignal,
  setCurrentDetails,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { CANCELLED, type DayEnding, type DayRequest, type DayStatus, KILLED } from '../../domain/game-day/day.js';
import { dayPage } from '../../domain/game-day/words.js';
import { EXPERIMENT } from '../../domain/protocol.js';
import { Answers } from '../answers.js';

export class DayState {
  readonly id = workflowInfo().workflowId;
  readonly status: DayStatus;
  readonly answers: Answers;

  constructor(readonly request: DayRequest) {
    this.status = {
      id: this.id,
      phase: 'preflight',
      since: Date.now(),
      plan: [],
      turns: [],
      current: null,
      ending: null,
      link: null,
      announced: 'not_reached',
      requested_by: request.requested_by,
      approved_by: null,
      ignored: null,
      pending_answers: 0,
      to_sign: null,
    };
    this.answers = new Answers(null, this.status, () => setCurrentDetails(dayPage(this.status)));
    setHandler(defineSignal(EXPERIMENT.kill), () => this.end(KILLED), {
      description: 'Stop the run in flight, restore, and end the game day.',
    });
    setHandler(defineQuery<DayStatus>(EXPERIMENT.status), () => this.status);
    CancellationScope.current().cancelRequested.catch(() => this.end(CANCELLED));
  }

  enter(phase: DayStatus['phase'], current: string | null = null): void {
    Object.assign(this.status, { phase, current, since: Date.now() });
    setCurrentDetails(dayPage(this.status));
  }

  /** The first reason to end stands. */
  end(ending: DayEnding | null): void {
    this.status.ending ??= ending;
  }

  isEnding = (): boolean => this.status.ending !== null;
}
