// This module plays many schedules of crashes, a share on each core: `npm run test:simulate -- [COUNT] [FIRST SEED]`.

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { firstBrokenCrash } from './crashes.js';

const [count = 100_000, first = 0] = process.argv.slice(2).map(Number);

if (process.send) {
  const tally = { schedules: 0, injected: 0, strikes: 0 };
  const broken = await firstBrokenCrash(first, first + count, ({ injected, strikes }) => {
    tally.schedules += 1;
    tally.injected += Number(injected);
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
        (await once(fork(process.argv[1]!, [`${Math.min(share, count - start)}`, `${first + start}`]), 'message'))[0],
    ),
  );
  const total = (key: string) => results.reduce((sum, result) => sum + result[key], 0);
  console.log(
    `${total('schedules')} of ${count} schedules kept every promise: ${total('injected')} injected, ${total('strikes')} strikes.`,
  );
  process.exitCode = total('schedules') === count ? 0 : 1;
}
