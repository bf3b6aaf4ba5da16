// This module makes the calls to the control workflow, each with a deadline, and finds out whether a live worker serves
// the task queue.

import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, type WorkflowHandle, WorkflowNotFoundError, type WorkflowStartOptions } from '@temporalio/client';
import type { Answer } from '../../approvals/terms.js';
import { CONTROL, controlId, type SlotClaim, WORKFLOW_TASK_TIMEOUT } from '../../shared/protocol.js';

const CALL_MS = 3000;
/** A server that has just started, on a busy host, is slow to take its first workflow. */
const FIRST_CALL_MS = 8000;

const promptly = <T>(client: Client, call: () => Promise<T>): Promise<T> =>
  client.withDeadline(Date.now() + CALL_MS, call);

const controlOptions = (queue: string): WorkflowStartOptions => ({
  workflowId: controlId(queue),
  taskQueue: queue,
  args: [],
  workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
  staticSummary: 'The kill switch, and the slot that lets one experiment run at a time.',
});

export async function ensureControl(client: Client, queue: string): Promise<void> {
  await client.withDeadline(Date.now() + FIRST_CALL_MS, () =>
    client.workflow.start(CONTROL.type, { ...controlOptions(queue), workflowIdConflictPolicy: 'USE_EXISTING' }),
  );
}

/** With an `answer`, a worker also writes KILL_SWITCH. Without, the sender has seen that file. */
export async function broadcastKill(client: Client, queue: string, answer?: Answer): Promise<void> {
  const signal = answer
    ? { signal: CONTROL.kill, signalArgs: [answer] }
    : { signal: CONTROL.killNoticed, signalArgs: [] };
  await promptly(client, () => client.workflow.signalWithStart(CONTROL.type, { ...controlOptions(queue), ...signal }));
}

/** It throws if Temporal cannot say. */
export async function isRunning(client: Client, workflowId: string, execution?: string): Promise<boolean> {
  try {
    const { status } = await promptly(client, () => client.workflow.getHandle(workflowId, execution).describe());
    return status.name === 'RUNNING';
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
}

/** The execution that a reset one goes back to. Any other is its own first. */
export async function firstExecutionOf(client: Client, workflowId: string, execution: string): Promise<string> {
  const { raw } = await promptly(client, () => client.workflow.getHandle(workflowId, execution).describe());
  return raw.workflowExecutionInfo?.firstRunId || execution;
}

/** Returns the slot's holder, which is `runId` if it was free or its holder was over. */
export async function takeSlot(
  client: Client,
  queue: string,
  runId: string,
  isOver: (holder: string) => boolean,
): Promise<string> {
  const claim = (replacing: string | null): Promise<string> =>
    client.workflow
      .getHandle(controlId(queue))
      .executeUpdate<string, [SlotClaim]>(CONTROL.takeSlot, { args: [{ run_id: runId, replacing }] });
  const holder = await claim(null).catch(async () => {
    await ensureControl(client, queue);
    return claim(null);
  });
  return holder !== runId && (isOver(holder) || !(await isRunning(client, holder))) ? claim(holder) : holder;
}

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
  // The SDK leaves a listener for each call, and Node would print a warning at the eleventh.
  setMaxListeners(0, signal);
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
