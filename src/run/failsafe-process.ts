import { rootAt } from '../adapters/root/root.js';
import { RunFolder } from '../adapters/run/folder.js';
import { standBy } from './failsafe.js';
import { Run } from './run.js';

// The failsafe of one run. A worker starts it, detached, before it injects.

const [rootDir = '', runId = ''] = process.argv.slice(2);
let isLeaving = false;
// When the host shuts down, this may be the last process that can restore.
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => (isLeaving = true));

const run = Run.open(new RunFolder(rootAt(rootDir), runId));
if (run) await standBy(run, () => isLeaving);
process.exit();
