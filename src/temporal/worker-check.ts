// This module finds out whether a live worker serves the task queue, so that no run is left queued to inject later.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowHandle } from '@temporalio/client';
import { controlId } from '../domain/ids.js';
import { CONTROL } from '../domain/protocol.js';

/** Long enough for a busy host, and under the 10 s in which a missing worker is reported. */
export const WORKER_MS = 6000;
/** A query that is waiting when its workflow continues as new may never be answered. */
const ASK_AT_MS = [0, 1000, 2000, 3000, 4000, 5000];
const LOOK_EVERY_MS = 500;

/** Names the latest workflow task that a worker completed. */
async function latestWork(control: WorkflowHandle): Promise<string | undefined> {
  const { events } = await control.fetchHistory();
  const at = events?.findLast((event) => event.workflowTaskCompletedEventAttributes)?.eventTime;
  return at ? `${String(at.seconds)}.${at.nanos}` : undefined;
}

async function seesWork(control: WorkflowHandle, signal: AbortSignal): Promise<true> {
  const look = (): Promise<string | undefined> => sleep(LOOK_EVERY_MS, control, { signal }).then(latestWork);
  const before = await look();
  for (;;) {
    const now = await look();
    if (now !== undefined && now !== before) return true;
  }
}

/**
 * Temporal lists a dead worker as polling for minutes, whereas only a live one can answer a query. But Temporal holds
 * queries back while their workflow is busy, as when many runs start at once, so work that gets done counts too.
 */
export async function workerAnswers(client: Client, queue: string): Promise<boolean> {
  const control = client.workflow.getHandle(controlId(queue));
  const over = new AbortController();
  const { signal } = over;
  const answers = async (afterMs: number): Promise<true> => {
    await sleep(afterMs, undefined, { signal });
    await control.query(CONTROL.status);
    return true;
  };
  const proof = client.withAbortSignal(signal, () =>
    Promise.any([...ASK_AT_MS.map(answers), seesWork(control, signal)]),
  );
  // A deadline on the calls would not do: the SDK backs off past it.
  return Promise.race([proof, sleep(WORKER_MS, false, { signal })])
    .catch(() => false)
    .finally(() => over.abort());
}
