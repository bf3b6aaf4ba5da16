// This module says what a game day is before it starts: which targets it runs, in what order, and for how long.
import type { Definition } from '../approval/signatures.js';
import { type ApprovalTerms, termsOf } from '../approval/terms.js';
import { longestRunMs } from '../run.js';
import type { TargetCard, TargetSettings } from '../target.js';

/** Every run's record passes through the day's history, which Temporal caps at 50 MiB. */
export const MAX_DAY_TARGETS = 200;

/** What an operator asks for: the targets named, and those that fit every selector given. */
export interface GameDaySelection {
  targets: string[];
  tags?: string[];
  due?: boolean;
  all?: boolean;
  prod?: boolean;
}

/** A target as the registry has it now. One that is not there, or not valid, keeps its place and is refused. */
export type Planned = (Definition & { card: TargetCard }) | { target: string; definition_hash: null; card: null };

export const hasSelector = ({ tags = [], due, all }: GameDaySelection): boolean =>
  Boolean(tags.length > 0 || due || all);

/** As listed, with no repeats, except that a staging twin moves up to just before its first prod target. */
export function inOrder(ids: string[], find: (id: string) => TargetSettings | undefined): string[] {
  const listed = new Set(ids);
  const twinOf = (id: string): string[] => {
    const { env, staging_twin } = find(id) ?? {};
    return env === 'prod' && staging_twin !== undefined && listed.has(staging_twin) ? [staging_twin] : [];
  };
  return [...new Set(ids.flatMap((id) => [...twinOf(id), id]))];
}

export const cardsOf = (plan: Planned[]): TargetCard[] => plan.flatMap(({ card }) => card ?? []);

export const definitionsOf = (plan: Planned[]): Definition[] =>
  plan.flatMap(({ target, definition_hash }) => (definition_hash === null ? [] : [{ target, definition_hash }]));

export const dayTerms = (plan: Planned[]): ApprovalTerms | null => termsOf(cardsOf(plan));

/** Leaves out the wait for approval. */
export const longestDayMs = (plan: Planned[]): number =>
  cardsOf(plan).reduce((total, card) => total + longestRunMs(card), 0);

/** Why these targets cannot share a day. */
export function planObjection(plan: Planned[]): string | undefined {
  if (plan.length > MAX_DAY_TARGETS)
    return `A game day takes at most ${MAX_DAY_TARGETS} targets, and this has ${plan.length}. Divide them with tags.`;
  if (dayTerms(plan)?.approvers?.length !== 0) return undefined;
  const lists = cardsOf(plan).flatMap((card) =>
    termsOf([card])?.approvers ? [`${card.id} (${card.approvers?.join(', ')})`] : [],
  );
  return `A game day has one approval, and nobody is among the approvers of all of: ${lists.join('; ')}. Run them apart.`;
}
