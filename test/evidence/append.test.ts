import { openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { appendAudit, appendFromWorkflow, readAudit } from '../../src/evidence/audit-log.js';
import { edit, scratchRoot } from './scratch.js';

vi.mock('node:fs', async (original) => {
  const fs = await original<typeof import('node:fs')>();
  return { ...fs, openSync: vi.fn(fs.openSync), readFileSync: vi.fn(fs.readFileSync) };
});

const note = { event: 'concern' } as const;

test('an append does not read the log, unless something else has changed it', async () => {
  const root = scratchRoot();
  await appendAudit(root, note, { key: 'first' });
  const readsOfLog = async (key?: string) => {
    vi.clearAllMocks();
    await appendAudit(root, note, { key });
    const opened = vi.mocked(openSync).mock.calls.filter(([, flags]) => flags !== 'a');
    return [...opened, ...vi.mocked(readFileSync).mock.calls].filter(([path]) => path === root.audit).length;
  };
  expect([await readsOfLog(), await readsOfLog('second')]).toEqual([0, 0]);
  edit(root.audit, (text) => text.replaceAll('\n', '\r\n'));
  expect([await readsOfLog('third'), await readsOfLog('fourth')]).toEqual([1, 0]);
  expect(readAudit(root)).toMatchObject({ damage: [], lines: { length: 5 } });
});

test.each([
  ['is in place', () => undefined],
  ['is empty after a power cut', ({ local }) => writeFileSync(join(local, 'audit-index.json'), '')],
  ['is gone, as in a clone', ({ local }) => rmSync(local, { recursive: true })],
])('a key is written once when the index %s', async (_state, change) => {
  const root = scratchRoot();
  await appendAudit(root, note, { key: 'once' });
  change(root);
  const head = await appendAudit(root, note, { key: 'other' });
  expect(await appendAudit(root, note, { key: 'once' })).toBe(head);
  expect(readAudit(root).lines).toHaveLength(2);
});

test('a workflow may write down a decision, but no inject, record or recovery', async () => {
  const root = scratchRoot();
  const run = { target: 'proxy', run_id: 'run', by: 'sam', reason: null };
  for (const event of ['inject', 'record', 'recovery'])
    await expect(appendFromWorkflow(root, { ...run, event, confirmed: true } as never, { key: event })).rejects.toThrow(
      /No workflow may/,
    );
  await appendFromWorkflow(root, { ...run, event: 'approval' }, { key: 'approval' });
  expect(readAudit(root).lines.map(({ event }) => event)).toEqual(['approval']);
});
