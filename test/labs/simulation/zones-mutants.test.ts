// Each test takes one safeguard of a zone's run out of the source, and expects the simulator to notice.

import { expect, test } from 'vitest';
import { type Change, withChange } from '../../simulation/mutant.js';
import type * as zones from '../../simulation/zones.js';

const SLICE = 1000;

const SAFEGUARDS: [name: string, broken: RegExp, change: Change][] = [
  [
    "only control's orders renew a zone's lease",
    /still live|ms late/,
    ['zones/zone-side.ts', '() => Promise.resolve(false), work', '() => Promise.resolve(true), work'],
  ],
  [
    'a zone waits for the go-ahead',
    /no record confirms|after control had recorded|under a live fault/,
    ['zones/zone-side.ts', 'this.driven?.run === run && this.driven.mayGo', 'true'],
  ],
  [
    'control grants only what is approved',
    /no approval/,
    ['zones/control-side.ts', 'needsApproval(target) && !approved', 'false'],
  ],
  [
    'no record can pass for a refusal',
    /PASS, despite|has no record/,
    ['run/conclude.ts', '&& refusalIn(turnedAway)', '&& turnedAway'],
  ],
];

test.each(SAFEGUARDS)('a promise is broken unless %s', async (_, broken, change) => {
  const { firstBrokenZone } = await withChange<typeof zones>('zones.ts', change);
  expect(await firstBrokenZone(0, SLICE)).toMatch(broken);
});
