import { expect, test } from 'vitest';
import { syntheticRun } from '../../../bench/synthetic-run.js';
import { reportPage } from '../../../src/report/html/page.js';
import { daysAgo } from '../../evidence/scratch.js';
import { modelOf, naming } from '../../report/support.js';

const silent = { alertedAfter: null };

test.each([1, 1000, 10_000])('10,000 runs of %i targets, half of them FAILs, make a page under 5 MB', (count) => {
  const runs = Array.from({ length: 10_000 }, (_, index) => {
    const fails = (Math.floor(index / count) + (index % count)) % 2 === 0;
    const plan = { target: `proxy-${index % count}`, startedAt: daysAgo(80) + index * 60_000, ...(fails && silent) };
    return naming(['PCI DSS 10.7.2', 'DORA 10(1)'])(syntheticRun(plan));
  });
  const page = reportPage(modelOf(count, runs));
  expect(Buffer.byteLength(page)).toBeLessThan(5_000_000);
  expect(page).toContain('10000 runs: 5000 passed, 5000 failed, 0 aborted.');
  const drawn = page.split('<details class="run"').length - 1;
  expect(page).toMatch(new RegExp(`draws ${drawn} of 10000 runs.*?--since.*?--json`));
  const cards = page.split('<article').length - 1;
  expect(cards + Number(/<\/article><p[^>]*>Not shown here: (\d+)/.exec(page)?.[1] ?? 0)).toBe(count);
  expect(cards).toBeGreaterThanOrEqual(Math.min(count, 1000));
  const links = [...page.matchAll(/href="#(run-[^"]+)"/g)];
  expect(links.filter(([, anchor]) => !page.includes(`id="${anchor}"`))).toEqual([]);
});
