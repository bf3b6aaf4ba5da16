// This test kills a web node, and expects its alert to arrive in time. See README.md for how to run it.

import { afterAll, expect, test } from 'vitest';
import { openSmith } from 'smith';

// The root is SMITH_ROOT, or the nearest folder upward that holds one.
const smith = await openSmith();
afterAll(() => smith.close(), 120_000);

test('the alert fires when a web node dies', { timeout: 300_000 }, async ({ signal }) => {
  // With the test's signal, a timeout aborts the run and undoes its fault.
  const result = await smith.run('web-node-killed', { signal });
  if (result.outcome) expect.fail(`The run was ${result.outcome}: ${result.reason}`);

  expect(result.verdict, result.reasons.join(' ')).toBe('PASS');
  expect(result.restore_confirmed).toBe(true);
});
