// This module says whether a target is still what an approval, or a game day's announcement, was given for.
import type { ApprovalKeys } from './terms.js';

export interface Shown {
  terms: ApprovalKeys;
  definition_hash: string;
  /** One for each script. Release 0.2.0 kept none, so a run that it left waiting is held to the rest. */
  file_digests?: string[];
}

const approversOf = ({ approvers = [] }: ApprovalKeys): string =>
  JSON.stringify([...new Set(approvers.map((name) => name.toLowerCase()))].sort());

/** A file that is new is no change: nothing runs it unless one of the others changes too. */
export function areFilesUnchanged(then: string[], now: string[]): boolean {
  const present = new Set(now);
  return then.every((digest) => present.has(digest));
}

/** Each thing that differs, in words that quote no command line. */
export function changesSince(shown: Shown, now: Required<Shown>): string[] {
  const [was, is] = [shown.terms, now.terms];
  return [
    was.blast_radius !== is.blast_radius && `its blast_radius (from ${was.blast_radius} to ${is.blast_radius})`,
    approversOf(was) !== approversOf(is) && 'its approvers',
    Boolean(was.signed_approval) !== Boolean(is.signed_approval) && 'its signed_approval',
    shown.definition_hash !== now.definition_hash && 'its definition',
    !areFilesUnchanged(shown.file_digests ?? [], now.file_digests) && 'its scripts',
  ].filter((change) => typeof change === 'string');
}
