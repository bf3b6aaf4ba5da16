// This module starts a metrics store that scrapes an exporter whose metrics a test may change.

import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { home, startProgram } from '../../sources/support.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';

export const STORES = ['prometheus', 'victoria-metrics'] as const;

export async function startStore(program: (typeof STORES)[number], metrics: () => string[]) {
  const exporter = await serve(
    (_, response) => void response.setHeader('content-type', 'text/plain').end(`${metrics().join('\n')}\n`),
  );
  const cwd = mkdtempSync(join(home, program));
  const static_configs = [{ targets: [`127.0.0.1:${exporter.port}`] }];
  const job = { job_name: 'nodes', scrape_interval: '1s', honor_timestamps: true, static_configs };
  writeFileSync(join(cwd, 'scrape.yml'), JSON.stringify({ scrape_configs: [job] }));
  const address = `127.0.0.1:${await reservePort()}`;
  const args =
    program === 'prometheus'
      ? ['--config.file=scrape.yml', `--web.listen-address=${address}`, '--storage.tsdb.path=data']
      : ['-promscrape.config=scrape.yml', `-httpListenAddr=${address}`, '-storageDataPath=data'];
  const stop = startProgram(program, args, { cwd });
  return { url: `http://${address}`, stop: () => stop().then(exporter.stop) };
}
