import type { QuestionAnswer, Question } from '../activities/question.js';
import { activities } from './policies.js';

/** Lets an operator with no copy of the root ask a worker what the files say. */
export function question(asked: Question): Promise<QuestionAnswer> {
  return activities('step').answer(asked);
}
