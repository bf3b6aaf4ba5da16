// This module reads the payload of a signal that a person sends, and says whether a claimed name may approve.
import { type Definition, parseSignature } from './approval/signatures.js';
import { sameName } from './approval/terms.js';
import { oneLine } from './text.js';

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
