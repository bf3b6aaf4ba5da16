// This module builds the ids of workflows and task queues. Fixed ids start with the task queue's name, so that
// installations can share a namespace.

export const controlId = (queue: string): string => `${queue}-control`;
export const quotaId = (queue: string): string => `${queue}-quota`;
export const guardId = (runId: string): string => `${runId}-guard`;

/** The queue that only the workers of one host poll. */
export const hostQueue = (queue: string, host: string): string => `${queue}@${host}`;
