// This module sends a command's request to the quota workflow.
import { connect, requireWorker } from '../client.js';
import { askQuota } from '../clones/quota-client.js';
import type { QuotaRequest } from '../clones/quota-messages.js';
import type { QuotaReply } from '../clones/quota-state.js';
import type { Root } from '../platform/root.js';

/** Asks the quota of the root's engine. With no worker it fails first, so that nothing is left queued. */
export async function askQuotaOf(root: Root | undefined, request: QuotaRequest): Promise<QuotaReply> {
  const connected = await connect(root);
  try {
    await requireWorker(connected);
    return await askQuota(connected.client, connected.queue, request);
  } finally {
    await connected.close();
  }
}
