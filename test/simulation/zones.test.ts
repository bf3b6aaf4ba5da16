import { expect, test } from 'vitest';
import type { Played } from './crashes.js';
import { firstBrokenZone, playZone } from './zones.js';

// `npm run test:simulate -- zones` plays 100,000.
const SLICE = 300;

test('whatever befalls a zone, its link or control, the fault ends in time, control records once, and no PASS is false', async () => {
  const played: Played[] = [];
  expect(await firstBrokenZone(0, SLICE, (each) => void played.push(each))).toBeUndefined();
  const struck = played.filter(({ strikes }) => strikes.length > 0);
  expect(struck.filter(({ injected }) => injected).length).toBeGreaterThan(SLICE / 4);
  expect(struck.filter(({ passed }) => passed).length).toBeGreaterThan(SLICE / 20);
});

test.each([
  ['just before the inject does not lengthen the lease', 10_151],
  ['over a reboot in the inject does not hold up the record', 53_644],
])('a clock that is set back %s', async (_, seed) => {
  const { broken, strikes } = await playZone(seed);
  expect([broken, strikes[0]]).toEqual([[], expect.stringContaining('clock step')]);
});
