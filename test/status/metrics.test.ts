import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { serveMetrics } from '../../src/status/metrics.js';
import { addRun, scratchRoot } from '../evidence/scratch.js';
import { reservePort } from '../support/ports.js';

test('past runs are counted from the first scrape, though it comes while a fault is live', async () => {
  const root = scratchRoot('proxy');
  await addRun(root, 'proxy', 2);
  const started = new Date().toISOString();
  writeFileSync(root.inflight, JSON.stringify({ target: 'proxy', run_id: 'live', started_at: started }));
  const port = await reservePort();
  const server = await serveMetrics(root, port, '127.0.0.1');
  onTestFinished(() => void server.close());
  const scrape = async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text();

  expect(await scrape()).toMatch(/smith_fault_live 1[^]*smith_runs_total{target="proxy",verdict="PASS"} 1/);
  await addRun(root, 'proxy', 1);
  expect(await scrape()).toContain('smith_runs_total{target="proxy",verdict="PASS"} 2');
});
