// This module says what approval a target needs, and what one approval must be to serve several targets at once.
import type { TargetSettings } from '../target.js';

/** The keys of a target that decide whether it waits for a person, and for whom. */
export type ApprovalKeys = Pick<
  TargetSettings,
  'blast_radius' | 'approvers' | 'signed_approval' | 'approval_timeout_seconds'
>;

export interface ApprovalTerms {
  /** Absent means anyone. Empty means that the targets have no approver in common. */
  approvers?: string[];
  signed: boolean;
  timeout_seconds: number;
}

export const sameName = (one: string, other: string | null): boolean => one.toLowerCase() === other?.toLowerCase();

/** Asking for signatures asks for an approval too, or the key would silently do nothing on a trivial target. */
export const needsApproval = ({ blast_radius, signed_approval }: ApprovalKeys): boolean =>
  blast_radius !== 'trivial' || signed_approval === true;

/** The strictest of the targets' terms. Null if none of them needs an approval. */
export function termsOf(targets: ApprovalKeys[]): ApprovalTerms | null {
  const asking = targets.filter(needsApproval);
  if (asking.length === 0) return null;
  const [first, ...others] = asking.flatMap(({ approvers }) => (approvers ? [approvers] : []));
  const isOnEveryList = (name: string): boolean => others.every((list) => list.some((it) => sameName(it, name)));
  return {
    ...(first && { approvers: first.filter(isOnEveryList) }),
    signed: asking.some(({ signed_approval }) => signed_approval),
    timeout_seconds: Math.min(...asking.map((target) => target.approval_timeout_seconds)),
  };
}
