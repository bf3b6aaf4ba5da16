// One of several processes that store the same runs at once, and add lines of their own.
import { syntheticRun } from '../../bench/synthetic-run.js';
import { appendAudit } from '../../src/evidence/audit-log.js';
import { writeRecord } from '../../src/evidence/records.js';
import { rootAt } from '../../src/platform/root.js';

const root = rootAt(process.argv[2]!);
process.send!('ready');
await new Promise((start) => process.once('message', start));
for (let run = 0; run < 12; run++) {
  const { path, sha256, record } = writeRecord(root, syntheticRun({ target: 'proxy', startedAt: 1.7e12 + run }));
  const { target, run_id, verdict } = record;
  await appendAudit(root, { event: 'record', target, run_id, verdict, path, sha256 }, { key: run_id });
  await appendAudit(root, { event: 'concern', pid: process.pid });
}
process.disconnect();
