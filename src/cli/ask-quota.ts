// This module sends a command's request to the quota workflow.
import type { Root } from '../adapters/root/root.js';
import { connect, requireWorker } from '../client.js';
import type { QuotaRequest } from '../domain/clones/quota-commands.js';
import type { QuotaReply } from '../domain/clones/quota-state.js';
import { askQuota } from '../temporal/quota-client.js';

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
