// This module plays many schedules, a share on each core: `npm run test:simulate -- [zones] [COUNT] [FIRST SEED]`.

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { firstBrokenCrash } from './crashes.js';
import { withChange } from './mutant.js';
import type * as zones from './zones.js';

const words = process.argv.slice(2);
const part = words[0] === 'zones' ? words.splice(0, 1) : [];
const [count = 100_000, first = 0] = words.map(Number);

/** Nobody forges in a schedule, and signing would take most of its time. */
const unsigned = () =>
  withChange<typeof zones>(
    'zones.ts',
    ['zones/calls.ts', "sign(null, bytesOf(purpose, body), key).toString('base64')", 'purpose'],
    ['zones/calls.ts', 'const isSigned = verify(', 'const isSigned = message.signature === purpose || verify('],
  );

if (process.send) {
  const tally = { schedules: 0, injected: 0, passed: 0, strikes: 0 };
  const firstBroken = part.length > 0 ? (await unsigned()).firstBrokenZone : firstBrokenCrash;
  const broken = await firstBroken(first, first + count, ({ injected, passed, strikes }) => {
    tally.schedules += 1;
    tally.injected += Number(injected);
    tally.passed += Number(passed);
    tally.strikes += strikes.length;
  });
  if (broken) console.error(broken);
  process.send(tally);
} else {
  const share = Math.ceil(count / availableParallelism());
  const starts = Array.from({ length: Math.ceil(count / share) }, (_, index) => index * share);
  const results = await Promise.all(
    starts.map(
      async (start) =>
        (
          await once(
            fork(process.argv[1]!, [...part, `${Math.min(share, count - start)}`, `${first + start}`]),
            'message',
          )
        )[0],
    ),
  );
  const total = (key: string) => results.reduce((sum, result) => sum + result[key], 0);
  console.log(
    `${total('schedules')} of ${count} schedules kept every promise: ${total('injected')} injected, ${total('passed')} passed, ${total('strikes')} strikes.`,
  );
  process.exitCode = total('schedules') === count ? 0 : 1;
}
