// These tests say when a change to a target's scripts ends the credit of its PASS.

import { expect, test } from 'vitest';
import { syntheticRun } from '../../bench/synthetic-run.js';
import { stagingPassCheck, standingOf, whyDue } from '../../src/evidence/standing.js';
import { cardOf } from '../../src/shared/target.js';
import { targetWith } from '../registry/files.js';

const nowMs = Date.now();

/** Undefined makes a record of version 1, which has no such key. */
function passWith(scriptsHash: string | null | undefined) {
  const run = syntheticRun({ target: 'proxy-a', startedAt: nowMs - 3_600_000, definitionHash: 'd' });
  const entries = Object.entries({ ...run, scripts_hash: scriptsHash });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as never;
}

test.each([
  ['the same scripts', ['a'], 'a', true],
  ['no scripts, then or now', [null], null, true],
  ['other scripts', ['a'], 'b', false],
  ['scripts that are gone', ['a'], null, false],
  ['scripts that were missing', [null], 'a', false],
  ['version 1', [undefined], 'a', true],
  ['version 1, and then one of other scripts', [undefined, 'a'], 'b', false],
])('a PASS of %s', (_, hashes, scriptsHash, counts) => {
  const records = hashes.map(passWith);
  const bar = { definitionHash: 'd', scriptsHash, retestDays: 90, nowMs };
  expect(whyDue(records, bar)).toEqual(counts ? undefined : expect.stringContaining('Its scripts have changed'));
  expect(standingOf(records, bar, []).standing).toBe(counts ? 'proven' : 'stale');
  const prod = { ...cardOf(targetWith()), staging_twin: 'proxy-a', staging_pass_max_age_days: 7 };
  expect(stagingPassCheck(prod, { ...bar, records, damaged: [] }, nowMs).passed).toBe(counts);
});

test('a PASS with a digest for each file counts until one of those changes, whatever else appears', () => {
  const records = [{ ...(passWith('a') as object), file_digests: ['x', 'y'] }] as never;
  const dueWith = (...fileDigests: string[]) =>
    whyDue(records, { definitionHash: 'd', scriptsHash: 'b', fileDigests, retestDays: 90, nowMs });
  expect(dueWith('x', 'y', 'z')).toBeUndefined();
  expect(dueWith('x', 'z')).toContain('Its scripts have changed');
});

test('scripts that are changed back are proven by their earlier PASS', () => {
  expect(
    whyDue(['a', 'b'].map(passWith), { definitionHash: 'd', scriptsHash: 'a', retestDays: 90, nowMs }),
  ).toBeUndefined();
});
