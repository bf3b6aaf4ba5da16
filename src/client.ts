// This module is how a command reaches Temporal: it connects, starts and finds runs, and puts errors in Smith's words.

import { randomBytes } from 'node:crypto';
import {
  ApplicationFailure,
  Client,
  isGrpcServiceError,
  NamespaceNotFoundError,
  type WorkflowHandle,
  WorkflowNotFoundError,
} from '@temporalio/client';
import type { Question } from './activities/index.js';
import type { Day, DayRequest, DayStatus } from './game-days/day.js';
import { hostId } from './platform/processes.js';
import type { Root } from './platform/root.js';
import { openConnection } from './platform/temporal/connection.js';
import { ensureControl, WORKER_MS, workerAnswers } from './platform/temporal/control-client.js';
import { type Engine, holdRunningEngine, requireEngine } from './platform/temporal/locate.js';
import type { Outcome, RunRequest, RunStatus } from './run/run-request.js';
import { EXIT, type ExitCode, misuse, SmithError } from './shared/errors.js';
import { QUESTION, EXPERIMENT, GAME_DAY, WORKFLOW_TASK_TIMEOUT } from './shared/protocol.js';
import { iso } from './shared/text.js';
import type { Questions, Topic } from './status/questions.js';

/** Long enough for a busy host, and under the 10 s in which a missing server is reported. */
const CONNECT_MS = 6000;
const QUESTION_SECONDS = 60;

const GRPC = { permissionDenied: 7, unauthenticated: 16 };

export interface Connected {
  client: Client;
  queue: string;
  close(this: void): Promise<void>;
}

export type RunHandle = WorkflowHandle<() => Promise<Outcome>>;
export type DayHandle = WorkflowHandle<() => Promise<Day>>;

/** Temporal's default is the host's name, which must stay out of its history. */
export const identity = (): string => `smith-${hostId()}-${process.pid}`;

function causesOf(error: unknown): unknown[] {
  return error instanceof Error && error.cause ? [error, ...causesOf(error.cause)] : [error];
}

/** Temporal's own messages can hold its address. What a worker refused comes back in Smith's words. */
export function explain(error: unknown): SmithError {
  const causes = causesOf(error);
  for (const cause of causes) {
    if (cause instanceof SmithError) return cause;
    if (cause instanceof ApplicationFailure)
      return new SmithError(cause.message, (cause.details?.[0] as ExitCode | undefined) ?? EXIT.broken);
    if (cause instanceof NamespaceNotFoundError)
      return misuse('Temporal has no such namespace. Check TEMPORAL_NAMESPACE.');
  }
  const isDenied = causes.some((cause) => isGrpcServiceError(cause) && Object.values(GRPC).includes(cause.code));
  return new SmithError(
    isDenied
      ? 'Temporal refused these credentials. Check TEMPORAL_API_KEY, the client certificate and TEMPORAL_NAMESPACE.'
      : 'Temporal cannot be reached. Check that it is running, and check TEMPORAL_ADDRESS and the TLS settings.',
    EXIT.broken,
    { cause: error },
  );
}

export async function connectTo({ connection: options, namespace, queue }: Engine): Promise<Connected> {
  try {
    const { connection, close } = await openConnection({ ...options, connectTimeout: CONNECT_MS });
    return { client: new Client({ connection, namespace, identity: identity() }), queue, close };
  } catch (error) {
    throw explain(error);
  }
}

export async function connect(root: Root | undefined): Promise<Connected> {
  holdRunningEngine(root);
  return connectTo(await requireEngine(root));
}

export async function requireWorker({ client, queue }: Connected): Promise<void> {
  await ensureControl(client, queue).catch((error: unknown) => Promise.reject(explain(error)));
  if (!(await workerAnswers(client, queue))) {
    throw new SmithError(
      `No worker answers on the task queue "${queue}". Start one with "smith worker", or check SMITH_TASK_QUEUE.`,
    );
  }
}

/** `name` is a target's id, or the word for a game day. */
export function newRunId(name: string): string {
  const stamp = iso(Date.now()).replace(/[-:]|\.\d+/g, '');
  return `${name.replace(/[^a-z0-9-]/g, '_').slice(0, 49)}-${stamp}-${randomBytes(3).toString('hex')}`;
}

type Queue = Pick<Connected, 'client' | 'queue'>;

export function startRun(
  { client, queue }: Queue,
  request: RunRequest,
  id = newRunId(request.target),
): Promise<RunHandle> {
  return client.workflow.start(EXPERIMENT.type, {
    workflowId: id,
    taskQueue: queue,
    args: [request],
    staticSummary: 'A Smith experiment. Its card and phase are under Current Details.',
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
  });
}

export function startDay({ client, queue }: Queue, id: string, request: DayRequest): Promise<DayHandle> {
  return client.workflow.start(GAME_DAY.type, {
    workflowId: id,
    taskQueue: queue,
    args: [request],
    staticSummary: 'A Smith game day. Its targets and their results are under Current Details.',
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
  });
}

/** Whether an id is a run's or a game day's. It throws if it is neither. */
export async function kindOf({ client }: Connected, id: string): Promise<'run' | 'game_day'> {
  const described = await client.workflow
    .getHandle(id)
    .describe()
    .catch((error: unknown) => (error instanceof WorkflowNotFoundError ? undefined : Promise.reject(explain(error))));
  if (described?.type === EXPERIMENT.type) return 'run';
  if (described?.type === GAME_DAY.type) return 'game_day';
  throw misuse(`There is no run ${id}. "smith status" shows the run in flight.`);
}

export const queryStatus = <Status extends RunStatus | DayStatus>({ client }: Connected, id: string): Promise<Status> =>
  client.withDeadline(Date.now() + WORKER_MS, () => client.workflow.getHandle(id).query<Status>(EXPERIMENT.status));

/** Asks a worker what the root's files say. */
export async function askWorker<T extends Topic>(
  connected: Connected,
  topic: T,
  argument: Questions[T][0],
): Promise<Questions[T][1]> {
  const { client, queue } = connected;
  await requireWorker(connected);
  const question: Question<T> = { topic, argument };
  const options = {
    workflowId: `${queue}-question-${randomBytes(6).toString('hex')}`,
    taskQueue: queue,
    workflowExecutionTimeout: QUESTION_SECONDS * 1000,
  };
  return client
    .withDeadline(Date.now() + QUESTION_SECONDS * 1000, () =>
      client.workflow.execute<(asked: Question<T>) => Promise<Questions[T][1]>>(QUESTION.type, {
        ...options,
        args: [question],
      }),
    )
    .catch((error: unknown) => Promise.reject(explain(error)));
}
