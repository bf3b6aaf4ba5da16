// This module is the workflow with which a command that has no copy of the root asks a worker.
import type { QuestionAnswer, Question } from '../activities/index.js';
import { activities } from './policies.js';

export function question(asked: Question): Promise<QuestionAnswer> {
  return activities('gates').answer(asked);
}
