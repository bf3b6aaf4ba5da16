import { answer, type Questions, type Topic } from '../run/questions.js';
import type { WorkerContext } from './context.js';

export interface DeskQuestion<T extends Topic = Topic> {
  topic: T;
  argument: Questions[T][0];
}

export type DeskAnswer = Questions[Topic][1];

export interface DeskActivities {
  answer(this: void, question: DeskQuestion): Promise<DeskAnswer>;
}

export const deskActivities = ({ root }: WorkerContext): DeskActivities => ({
  answer: ({ topic, argument }) => answer(root, topic, argument),
});
