// This module gathers a worker's activities, and gives each its heartbeat and clean errors.

import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/client';
import { EXIT, safeMessage, SmithError } from '../domain/errors.js';
import { activities010, type Activities010 } from '../release-0.1/activities.js';
import { type AdmissionActivities, admissionActivities } from './admission.js';
import { type AnswerActivities, answerActivities } from './approval/answers.js';
import { type ClosingActivities, closingActivities } from './closing.js';
import type { WorkerContext } from './context.js';
import { type FaultActivities, faultActivities } from './fault.js';
import { type DayClosingActivities, dayClosingActivities } from './game-day/closing.js';
import { type OpeningActivities, openingActivities } from './game-day/opening.js';
import { type TurnActivities, turnActivities } from './game-day/turns.js';
import { type QuestionActivities, questionActivities } from './question.js';

export type Activities = AdmissionActivities &
  FaultActivities &
  ClosingActivities &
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
  ...questionActivities(context),
  ...answerActivities(context),
  ...openingActivities(context),
  ...turnActivities(context),
  ...dayClosingActivities(context),
  ...activities010,
});

/** An error enters Temporal's history, so it keeps only Smith's own words. Bad configuration is not tried again. */
function cleaned(error: unknown): ApplicationFailure {
  const exitCode = error instanceof SmithError ? error.exitCode : EXIT.broken;
  const failure =
    error instanceof ApplicationFailure
      ? error
      : ApplicationFailure.create({
          message: safeMessage(error),
          type: 'SmithError',
          details: [exitCode],
          nonRetryable: exitCode === EXIT.usage,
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
