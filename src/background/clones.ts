// This module joins a worker to the clones: it gives it their activities, and sends them its runs' events. No run ever
// waits for it.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { auditorActivities } from '../activities/clones/auditor.js';
import { investigatorActivities } from '../activities/clones/investigator.js';
import { observerActivities } from '../activities/clones/observer.js';
import { quotaActivities } from '../activities/clones/quota.js';
import { authoriser, commonActivities } from '../activities/clones/rights.js';
import { readPolicy } from '../adapters/clones/replication-policy.js';
import { announceWorker } from '../adapters/clones/worker-presence.js';
import type { Root } from '../adapters/root/root.js';
import { CLONE, type CloneProgress, QUOTA, type QuotaStatus } from '../domain/clones/quota-protocol.js';
import type { RunEvent } from '../domain/events.js';
import { quotaId } from '../domain/ids.js';
import { ensureQuota, signalQuota } from '../temporal/quota-client.js';
import { logError } from './log.js';

/** Past this many unsent events, as when Temporal is down, new ones are dropped. */
const MAX_UNSENT = 200;
const DRAIN_POLL_MS = 30;

export interface Clones {
  /** The worker cleans their errors, as it does those of every activity. */
  activities: Record<string, (...args: never[]) => Promise<unknown>>;
  /** Call before the worker polls. It starts the quota, and has a cold start reap the clones. Never rejects. */
  start(): Promise<void>;
  /** Returns at once and never throws. Events are sent in order, and restart a quota that was terminated. */
  publish(event: RunEvent): void;
  /** Waits until the events are sent and the clones have worked through them. Never rejects. */
  drain(timeoutMs: number): Promise<void>;
}

async function isSettled(client: Client, queue: string): Promise<boolean> {
  const status = (): Promise<QuotaStatus> => client.workflow.getHandle(quotaId(queue)).query(QUOTA.status);
  const before = await status();
  if (before.busy || before.clones.some((clone) => clone.leaving)) return false;
  if (before.clones.length === 0) return true;
  const progress = await Promise.all(
    before.clones.map(({ id }) => client.workflow.getHandle(id).query<CloneProgress>(CLONE.status)),
  );
  if (progress.some(({ busy }) => busy)) return false;
  // An auditor's last act may have been to call an investigator.
  return JSON.stringify(await status()) === JSON.stringify(before);
}

function isColdStart(root: Root): boolean {
  try {
    return announceWorker(root) === 'cold';
  } catch {
    // A root that cannot be written must not keep a worker from starting, and restoring.
    return true;
  }
}

/** The clones' side of one worker. The replication policy is hashed here, once. */
export function createClones({ root, client, queue }: { root: Root; client: Client; queue: string }): Clones {
  const authorise = authoriser(root, client, queue);
  const activities = {
    ...quotaActivities({ root, client, queue, pinned: readPolicy(root) }),
    ...commonActivities(root, authorise),
    ...observerActivities(root, authorise),
    ...auditorActivities(root, authorise),
    ...investigatorActivities(root, authorise),
  };
  let sending = Promise.resolve();
  let unsent = 0;
  let hasPublished = false;

  async function awaitIdle(deadline: number): Promise<void> {
    await sending;
    while (Date.now() < deadline && !(await client.withDeadline(deadline, () => isSettled(client, queue)))) {
      await sleep(DRAIN_POLL_MS);
    }
  }

  return {
    activities,

    async start() {
      const started = isColdStart(root) ? signalQuota(client, queue, QUOTA.coldStart) : ensureQuota(client, queue);
      // A quota that Temporal turns away must not keep a worker from its runs. The next event or request starts it.
      await started.catch((error: unknown) => logError('the clone quota did not start', error));
    },

    publish(event) {
      if (unsent >= MAX_UNSENT) return;
      unsent++;
      hasPublished = true;
      sending = sending
        .then(() => signalQuota(client, queue, QUOTA.event, event))
        .catch(() => undefined)
        .then(() => void unsent--);
    },

    async drain(timeoutMs) {
      if (!hasPublished) return;
      const timeout = sleep(timeoutMs, undefined, { ref: false });
      await Promise.race([awaitIdle(Date.now() + timeoutMs).catch(() => undefined), timeout]);
    },
  };
}
