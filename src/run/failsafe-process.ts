// This module is the entry point of one run's failsafe. A worker starts it, detached, before it injects.

import { rootAt } from '../adapters/root/root.js';
import { standBy } from './failsafe.js';
import { openRun } from './open.js';

const [rootDir = '', runId = ''] = process.argv.slice(2);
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
