import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { appendAudit } from '../../src/evidence/audit-log.js';
import { unrecoveredRecords } from '../../src/evidence/unrecovered.js';
import { addRun, baseRecord, edit, scratchRoot, UNCONFIRMED } from './scratch.js';

const recovery = (run, confirmed: boolean) => ({ event: 'recovery', ...run, confirmed, by: 'ana' }) as const;

test('a run is unrecovered until a line confirms the recovery of that very run', async () => {
  const root = scratchRoot();
  await addRun(root, 'proxy', 3);
  expect(unrecoveredRecords(root)).toEqual([]);
  await addRun(root, 'proxy', 2, UNCONFIRMED);
  await addRun(root, 'proxy', 1);
  rmSync(root.local, { recursive: true });
  const [run] = unrecoveredRecords(root);
  expect(run).toEqual({ run_id: expect.stringMatching(/^proxy-/), target: 'proxy' });

  await appendAudit(root, recovery(run, false));
  await appendAudit(root, recovery({ ...run, run_id: 'another' }, true));
  edit(root.audit, (text) => text.replace('"confirmed":false,"by"', '"confirmed":true,"by"'));
  expect(unrecoveredRecords(root)).toEqual([run]);
  await appendAudit(root, recovery(run, true));
  expect(unrecoveredRecords(root)).toEqual([]);
});

test.each([
  ['editing the record', (_root, file) => edit(file, (text) => text.replaceAll('false', 'true'))],
  ['deleting the record', (_root, file) => rmSync(file)],
  ['deleting the log', (root) => rmSync(root.audit)],
])('%s recovers nothing', async (_what, change) => {
  const root = scratchRoot();
  change(root, await addRun(root, 'proxy', 1, UNCONFIRMED));
  expect(unrecoveredRecords(root)).toMatchObject([{ target: 'proxy' }]);
});

test('a record with no run id goes by the name of its file', async () => {
  const root = scratchRoot();
  const run = { run_id: '2026-01-05-proxy.json', target: 'proxy' };
  writeFileSync(join(root.runs, run.run_id), JSON.stringify({ ...baseRecord('proxy'), restore_confirmed: false }));
  expect(unrecoveredRecords(root)).toEqual([run]);
  await appendAudit(root, recovery(run, true));
  expect(unrecoveredRecords(root)).toEqual([]);
});
