// This module lets `smith approve` and `smith decline` answer a request for a higher clone cap.
import type { Client } from '@temporalio/client';
import { parseCapAnswer } from '../domain/clones/quota-commands.js';
import type { CapRequest, QuotaReply } from '../domain/clones/quota-state.js';
import { EXIT, SmithError } from '../domain/errors.js';
import { askQuota } from './quota-client.js';

export { isCapRequestId } from '../domain/clones/quota-commands.js';

export interface CapDecision {
  decision: 'approve' | 'decline';
  by: string;
  reason?: string | null;
  risk?: string | null;
}

export async function pendingCapRequests(client: Client, queue: string): Promise<CapRequest[]> {
  const reply = await askQuota(client, queue, { request: 'list' });
  return reply.outcome === 'listed' ? reply.requests : [];
}

/** Gives the outcome `cap_changed` or `cap_declined`. An answer that the quota refuses is thrown, with the reason. */
export async function answerCapRequest(
  client: Client,
  queue: string,
  id: string,
  given: CapDecision,
): Promise<QuotaReply> {
  const { decision, by, reason, risk } = given;
  const answer = parseCapAnswer(decision, { id, by, reason, risk });
  if (answer.request === 'malformed') throw new SmithError(answer.problem, EXIT.usage);
  const reply = await askQuota(client, queue, answer);
  if (reply.outcome === 'refused') throw new SmithError(reply.reason, EXIT.refused);
  return reply;
}
