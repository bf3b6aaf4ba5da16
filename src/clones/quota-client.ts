// This module makes the calls to the quota workflow, and lets `smith approve` and `smith decline` answer a request for
// a higher cap.

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  ApplicationFailure,
  type Client,
  isGrpcServiceError,
  isRetryableError,
  WorkflowNotFoundError,
  type WorkflowStartOptions,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import { EXIT, misuse, SmithError } from '../shared/errors.js';
import { quotaId } from '../shared/protocol.js';
import { parseCapAnswer, QUOTA, QUOTA_WORKFLOW, type QuotaRequest, RENEWING } from './quota-messages.js';
import type { CapRequest, QuotaReply } from './quota-state.js';

const ANSWER_TIMEOUT_MS = 60_000;
const SIGNAL_TIMEOUT_MS = 10_000;

const startOptions = (queue: string): WorkflowStartOptions => ({
  workflowId: quotaId(queue),
  taskQueue: queue,
  workflowIdConflictPolicy: 'USE_EXISTING',
  staticSummary: "Smith's clone quota",
  staticDetails:
    'Counts the clones, starts and reaps them, and passes each the events of its scope. Experiments do not depend ' +
    'on it. The signals `approve` and `decline` answer a request to raise a cap, and `kill` reaps every clone.',
});

export async function ensureQuota(client: Client, queue: string): Promise<void> {
  await client.withDeadline(Date.now() + SIGNAL_TIMEOUT_MS, () =>
    client.workflow.start(QUOTA_WORKFLOW, startOptions(queue)),
  );
}

/** Starts the quota workflow first if it is not running. */
export async function signalQuota(
  client: Client,
  queue: string,
  signal: string,
  ...signalArgs: unknown[]
): Promise<void> {
  await client.withDeadline(Date.now() + SIGNAL_TIMEOUT_MS, () =>
    client.workflow.signalWithStart(QUOTA_WORKFLOW, { ...startOptions(queue), signal, signalArgs }),
  );
}

/** Temporal turns away an eleventh update, and aborts some when it is loaded. A crowd outlasts the SDK's own retries. */
function isBusy(error: unknown): boolean {
  const cause = error instanceof Error ? error.cause : undefined;
  if (error instanceof WorkflowUpdateFailedError) return cause instanceof ApplicationFailure && cause.type === RENEWING;
  return isGrpcServiceError(cause) && isRetryableError(cause);
}

export async function askQuota(
  client: Client,
  queue: string,
  request: QuotaRequest,
  timeoutMs = ANSWER_TIMEOUT_MS,
): Promise<QuotaReply> {
  const deadline = Date.now() + timeoutMs;
  // One id for every try, so that the request is carried out once.
  const updateId = randomUUID();
  const quota = client.workflow.getHandle(quotaId(queue));
  while (Date.now() < deadline) {
    try {
      return await client.withDeadline(deadline, () =>
        quota.executeUpdate<QuotaReply, [QuotaRequest]>(QUOTA.request, { args: [request], updateId }),
      );
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) await ensureQuota(client, queue);
      else if (isBusy(error)) await sleep(50 + Math.random() * 200);
      else break;
    }
  }
  throw new SmithError(
    'The quota workflow did not answer, and may still carry the request out. Check that a worker is running and ' +
      'can write to the root, then look at "smith clones".',
  );
}

export { isCapRequestId } from './quota-messages.js';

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
  if (answer.request === 'malformed') throw misuse(answer.problem);
  const reply = await askQuota(client, queue, answer);
  if (reply.outcome === 'refused') throw new SmithError(reply.reason, EXIT.refused);
  return reply;
}
