import { expect, test } from 'vitest';
import * as crashes from './crashes.js';

// `npm run test:simulate` plays 100,000.
const SLICE = 1000;

test('whatever crashes, freezes or tears, the fault ends, the inject runs once, restores never overlap, and there is one record', async () => {
  let injected = 0;
  expect(await crashes.firstBrokenCrash(0, SLICE, (played) => (injected += Number(played.injected)))).toBeUndefined();
  expect(injected).toBeGreaterThan(SLICE / 2);
});
