import type { DeskAnswer, DeskQuestion } from '../activities/desk.js';
import { activities } from './policies.js';

/** Lets an operator with no copy of the root ask a worker what the files say. */
export function desk(question: DeskQuestion): Promise<DeskAnswer> {
  return activities('step').answer(question);
}
