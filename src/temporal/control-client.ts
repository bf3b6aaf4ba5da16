// This module makes the calls to the control workflow, each with a deadline.
import { type Client, WorkflowNotFoundError, type WorkflowStartOptions } from '@temporalio/client';
import type { Answer } from '../domain/answers.js';
import { controlId } from '../domain/ids.js';
import { CONTROL, type SlotClaim, WORKFLOW_TASK_TIMEOUT } from '../domain/protocol.js';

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
