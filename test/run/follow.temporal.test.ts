// These tests follow a run whose queries go unanswered, on a clock that skips ahead at each.

import { afterEach, expect, test, vi } from 'vitest';
import { follow } from '../../src/library/follow.js';
import { markInflight } from '../../src/journal/run-folders.js';
import { Installation } from '../support/installation.js';

afterEach(() => vi.restoreAllMocks());

const OUTCOME = { outcome: 'refused', target: 'proxy', gate: 'concurrency', reason: 'Another is in flight.' };

async function followSilentRun({ isWorkerAlive = true, isStranded = false, endsAtMs = 30_000 }) {
  const smith = await Installation.create();
  smith.enroll();
  if (isStranded) markInflight(smith.root, 'proxy', 'silent');
  let now = 0;
  let end: (outcome: object) => void;
  vi.spyOn(performance, 'now').mockImplementation(() => now);
  const handle = {
    workflowId: 'silent',
    result: () => new Promise((resolve) => (end = resolve)),
    query() {
      if ((now += 11_000) > endsAtMs) end(OUTCOME);
      return Promise.reject(new Error('deadline exceeded'));
    },
  };
  const control = {
    query: () => (isWorkerAlive ? Promise.resolve({}) : Promise.reject(new Error('no poller'))),
    fetchHistory: () => Promise.reject(new Error('no history')),
  };
  const within = (_: unknown, call: () => unknown) => call();
  const workflow = { getHandle: (id: string) => (id === 'silent' ? handle : control) };
  const connected = { queue: 'smith', client: { workflow, withDeadline: within, withAbortSignal: within } };
  const following = { root: smith.root, connected, handle, say: () => undefined };
  return follow(following as never).finally(() => smith.close());
}

test('a run is not lost while its worker is only busy', async () => {
  expect(await followSilentRun({ isWorkerAlive: true, endsAtMs: 30_000 })).toEqual(OUTCOME);
});

test.each([
  ['no worker answers', { isWorkerAlive: false, endsAtMs: 30_000 }],
  ['it stays silent for minutes', { isWorkerAlive: true, endsAtMs: 300_000 }],
])('a run is lost if %s', async (_, scene) => {
  await expect(followSilentRun(scene)).rejects.toThrow('The run was lost');
});

test('a stranded run is reported without waiting for a busy worker', async () => {
  await expect(followSilentRun({ isStranded: true })).rejects.toMatchObject({ exitCode: 6 });
});
