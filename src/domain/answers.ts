import { oneLine } from './text.js';

/** Who sent a signal and why, as they claim it. */
export interface Answer {
  by: string | null;
  reason: string | null;
}

const isOptionalText = (value: unknown): value is string | null | undefined =>
  value == null || typeof value === 'string';

/** A payload is empty, a name, or `{by, reason}`. Anything else is malformed, and gives undefined. */
export function parseAnswer(payload: unknown): Answer | undefined {
  if (isOptionalText(payload)) return { by: oneLine(payload ?? '', 100) || null, reason: null };
  if (typeof payload !== 'object' || Array.isArray(payload)) return undefined;
  const { by, reason, ...others } = payload as Record<string, unknown>;
  if (!isOptionalText(by) || !isOptionalText(reason) || Object.keys(others).length > 0) return undefined;
  return { by: oneLine(by ?? '', 100) || null, reason: oneLine(reason ?? '', 500) || null };
}

/** Why `by` may not approve, or undefined if they may. */
export function approvalObjection(
  by: string | null,
  approvers: string[] | undefined,
  requester: string,
): string | undefined {
  if (!approvers) return undefined;
  const isSender = (name: string): boolean => name.toLowerCase() === by?.toLowerCase();
  if (!approvers.some(isSender)) return `An approval must name one of: ${approvers.join(', ')}.`;
  return isSender(requester) ? 'Whoever requested a run cannot approve it.' : undefined;
}
