// This module says who requested and approved a run, and whether each name was signed or only claimed.
import type { RunRecord } from '../record.js';
import type { Signature } from './signatures.js';

const standing = (signed: Signature | null | undefined): string => (signed ? `signed, ${signed.key}` : 'claimed');

export function peopleWords({ requested_by, approved_by, signatures, game_day }: RunRecord): string[] {
  return [
    // Of signed runs, only one that a worker found to be scheduled has no signed request.
    signatures?.request === null
      ? 'requested by its schedule'
      : `requested by ${requested_by} (${standing(signatures?.request)})`,
    ...(approved_by ? [`approved by ${approved_by} (${standing(signatures?.approval)})`] : []),
    ...(game_day ? [`part of ${game_day}`] : []),
  ];
}
