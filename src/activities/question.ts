// This module is the activity with which a worker answers a command that has no copy of the root.
import { answer, type Questions, type Topic } from '../run/questions.js';
import type { WorkerContext } from './context.js';

export interface Question<T extends Topic = Topic> {
  topic: T;
  argument: Questions[T][0];
}

export type QuestionAnswer = Questions[Topic][1];

export interface QuestionActivities {
  answer(this: void, question: Question): Promise<QuestionAnswer>;
}

export const questionActivities = ({ root }: WorkerContext): QuestionActivities => ({
  answer: ({ topic, argument }) => answer(root, topic, argument),
});
