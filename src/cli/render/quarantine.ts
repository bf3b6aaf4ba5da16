// This module draws the screens of `smith quarantine`.
import type { Quarantine } from '../../adapters/clones/quarantine.js';
import { fields, mark, screen, wrap } from './screen.js';

export const quarantineNextStep = ({ target, state }: Quarantine): string =>
  state === 'proposed'
    ? `"smith quarantine approve ${target}" or "smith quarantine reject ${target}"`
    : `"smith quarantine release ${target}"`;

function card(quarantine: Quarantine): string[] {
  const { target, state, reason, by, since, evidence } = quarantine;
  return fields([
    ['Target', target],
    ['State', `${state}${by && ` by ${by} at ${since}`}; its runs are refused`],
    ['Reason', reason],
    ...evidence.map((line, index): [string, string] => [index === 0 ? 'Evidence' : '', line]),
    ['Next', quarantineNextStep(quarantine)],
  ]);
}

export function quarantineScreen(quarantines: Quarantine[]): string {
  const cards = quarantines.length > 0 ? quarantines.map(card) : [['No target is quarantined, and none is proposed.']];
  return screen('Quarantine', ...cards);
}

export function decisionText(outcome: 'approved' | 'rejected' | 'released', target: string): string {
  const text = {
    approved: `${target} is quarantined. Its runs are refused until "smith quarantine release ${target}".`,
    rejected: `The proposal is rejected, so ${target} may run again.`,
    released: `${target} is released from quarantine.`,
  }[outcome];
  return `${mark(true)} ${wrap(`${text} Commit audit.jsonl and quarantine/ in review-resilience/smith.`, 4)}`;
}
