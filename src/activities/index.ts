// This module gathers a worker's activities, and gives each its heartbeat and clean errors.

import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/client';
import { activities010, type Activities010 } from '../compat/release-0.1-activities.js';
import { readRegistryAhead } from '../registry/read-ahead.js';
import { EXIT, safeMessage, SmithError } from '../shared/errors.js';
import { answer, type Questions, type Topic } from '../status/questions.js';
import { type AdmissionActivities, admissionActivities } from './admission-steps.js';
import { type AnswerActivities, answerActivities } from './approval.js';
import {
  type DayClosingActivities,
  dayClosingActivities,
  type OpeningActivities,
  openingActivities,
  type TurnActivities,
  turnActivities,
} from './game-day-steps.js';
import { type ClosingActivities, closingActivities, type FaultActivities, faultActivities } from './live-run.js';
import type { WorkerContext } from './worker-context.js';
import { type GrantActivities, grantActivities } from './zones.js';

export interface Question<T extends Topic = Topic> {
  topic: T;
  argument: Questions[T][0];
}

export type QuestionAnswer = Questions[Topic][1];

interface QuestionActivities {
  answer(this: void, question: Question): Promise<QuestionAnswer>;
}

const OF_THE_REGISTRY: Topic[] = ['status', 'list', 'select'];

const questionActivities = ({ root }: WorkerContext): QuestionActivities => ({
  async answer({ topic, argument }) {
    if (OF_THE_REGISTRY.includes(topic)) await readRegistryAhead(root);
    return answer(root, topic, argument);
  },
});

export type Activities = AdmissionActivities &
  FaultActivities &
  ClosingActivities &
  GrantActivities &
  QuestionActivities &
  AnswerActivities &
  OpeningActivities &
  TurnActivities &
  DayClosingActivities &
  Activities010;
export type Activity = (...args: never[]) => Promise<unknown>;

const HEARTBEAT_MS = 500;

export const createActivities = (context: WorkerContext): Record<string, Activity> => ({
  ...admissionActivities(context),
  ...faultActivities(context),
  ...closingActivities(context),
  ...grantActivities(context),
  ...questionActivities(context),
  ...answerActivities(context),
  ...openingActivities(context),
  ...turnActivities(context),
  ...dayClosingActivities(context),
  ...activities010,
});

/** An error enters Temporal's history, so it keeps only Smith's own words. Bad configuration is not tried again, nor is a wait for a silent zone. */
function cleaned(error: unknown): ApplicationFailure {
  const exitCode = error instanceof SmithError ? error.exitCode : EXIT.broken;
  const failure =
    error instanceof ApplicationFailure
      ? error
      : ApplicationFailure.create({
          message: safeMessage(error),
          type: 'SmithError',
          details: [exitCode],
          nonRetryable: exitCode === EXIT.usage || exitCode === EXIT.unrecovered,
        });
  return Object.assign(failure, { stack: '' });
}

/** Gives an activity its heartbeat and clean errors. `onBusy` hears +1 and -1. */
export function supervised(
  activity: Activity,
  onBusy: (change: number) => void,
  onError: (error: unknown) => void,
): Activity {
  return async (...args) => {
    const context = Context.current();
    const heartbeat = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
    onBusy(1);
    try {
      return await activity(...args);
    } catch (error) {
      if (!(error instanceof ApplicationFailure)) onError(error);
      throw cleaned(error);
    } finally {
      clearInterval(heartbeat);
      onBusy(-1);
    }
  };
}
