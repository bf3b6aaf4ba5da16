// These tests check that a run which needs care is found from files alone, whatever became of its checkout.

import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { currentRun } from '../../src/journal/current-run.js';
import type { Line } from '../../src/journal/entries.js';
import { journalOf, startJournal } from '../../src/journal/store.js';
import { identify } from '../../src/platform/processes.js';
import { type Root, rootAt } from '../../src/platform/root.js';

function checkout(id: string) {
  const root = rootAt(mkdtempSync(join(tmpdir(), 'smith-checkout-')));
  onTestFinished(() => rmSync(root.dir, { recursive: true, force: true }));
  mkdirSync(root.home, { recursive: true });
  writeFileSync(root.installation, id);
  return root;
}

/** An armed run with no worker. Afterwards this process knows of it only what is on the disk, as a new one would. */
function leaveRun(root: Root, ...more: object[]) {
  const pinned = { target: { id: 'proxy', failsafe_seconds: 4 }, checkout: root.dir };
  const entries = [{ type: 'admitted', pinned }, { type: 'armed' }, ...more];
  const lines = entries.map((entry, index) => ({ writer: 'gone', n: index + 1, at: Date.now(), ...entry }));
  startJournal(root, 'left', lines as Line[]);
  for (let other = 0; other < 20; other++) journalOf(root, `other-${other}`);
}

test.each([
  ['is gone', (root: Root) => rmSync(root.installation)],
  ['was written anew', (root: Root) => writeFileSync(root.installation, randomUUID())],
])('a stranded run is found after a clean, when an id that was never committed %s', (_, clean) => {
  const root = checkout(randomUUID());
  leaveRun(root);
  rmSync(root.local, { recursive: true });
  clean(root);
  expect(currentRun(root)).toMatchObject({ run_id: 'left', stranded: true });
  expect(currentRun(checkout(randomUUID()))).toBeNull();
});

test.each([
  [0, false],
  [60_000, true],
])('with its root gone, a run whose failsafe has had the record for %i ms is stranded: %s', (ms, stranded) => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const id = randomUUID();
  const first = checkout(id);
  leaveRun(
    first,
    { type: 'ending', ending: {}, at: Date.now() - ms },
    { type: 'failsafe', process: identify(process.pid) },
  );
  rmSync(first.dir, { recursive: true });
  expect(currentRun(checkout(id))).toMatchObject({ run_id: 'left', stranded });
});
