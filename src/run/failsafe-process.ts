// This module is the entry point of one run's failsafe. A worker starts it, detached, before it injects.

import { json } from 'node:stream/consumers';
import { loadClient } from '../platform/http/send.js';
import { rootAt } from '../platform/root.js';
import { standBy } from './failsafe.js';
import { openRun } from './real-host.js';

/** It waits to be told its run. If the worker ends first, there is none. */
async function awaitRun(): Promise<string[]> {
  await loadClient();
  return (await json(process.stdin).catch(() => process.exit())) as string[];
}

// A worker of release 0.2.0 that is upgraded in place names the run in the arguments.
const [rootDir = '', runId = ''] = process.argv.length > 2 ? process.argv.slice(2) : await awaitRun();
let isLeaving = false;
// When the host shuts down, this may be the last process that can restore.
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => (isLeaving = true));
// Nothing that a source's client throws in passing may end the breaker.
process.on('uncaughtException', () => undefined);

try {
  const run = openRun(rootAt(rootDir), runId);
  if (run) await standBy(run, () => isLeaving);
} finally {
  process.exit();
}
