// This module says what approval a target needs, reads the answer that a person sends, and says whether it serves.

import type { TargetSettings } from '../shared/target.js';
import { oneLine } from '../shared/text.js';
import { type Definition, parseSignature } from './statements.js';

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

/** Who sent a signal and why, as they claim it. */
export interface Answer {
  by: string | null;
  reason: string | null;
  signature?: string;
}

/** The answer that settled a wait for approval. */
export interface Decision {
  event: 'approval' | 'decline';
  by: string;
  reason: string | null;
}

/** What the `status` query of a run or a game day says of its approval. */
export interface Answering {
  requested_by: string;
  approved_by: string | null;
  /** Why the last `approve` or `decline` did not count, and how many have not. */
  ignored: { count: number; why: string } | null;
  /** How many answers are still being checked, or written to the audit log. */
  pending_answers: number;
  /** What an approver signs. Null unless the approval must be signed. */
  to_sign: { definitions: Definition[]; execution: string } | null;
}

const isOptionalText = (value: unknown): value is string | null | undefined =>
  value == null || typeof value === 'string';

/** A payload is empty, a name, or `{by, reason, signature}`. Anything else is malformed, and gives undefined. */
export function parseAnswer(payload: unknown): Answer | undefined {
  if (isOptionalText(payload)) return { by: oneLine(payload ?? '', 100) || null, reason: null };
  if (typeof payload !== 'object' || Array.isArray(payload)) return undefined;
  const { by, reason, signature: given, ...others } = payload as Record<string, unknown>;
  if (!isOptionalText(by) || !isOptionalText(reason) || Object.keys(others).length > 0) return undefined;
  const signature = parseSignature(given);
  if (given !== undefined && signature === undefined) return undefined;
  return {
    by: oneLine(by ?? '', 100) || null,
    reason: oneLine(reason ?? '', 500) || null,
    ...(signature && { signature }),
  };
}

/** Why `by` may not approve, or undefined if they may. */
export function approvalObjection(
  by: string | null,
  approvers: string[] | undefined,
  requester: string,
): string | undefined {
  if (!approvers) return undefined;
  if (!approvers.some((name) => sameName(name, by))) return `An approval must name one of: ${approvers.join(', ')}.`;
  return sameName(requester, by) ? 'Whoever requested a run cannot approve it.' : undefined;
}
