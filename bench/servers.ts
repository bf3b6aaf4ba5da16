// This module starts real monitoring servers on loopback, for the parts that read them.

import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../src/platform/ports.js';

export interface Servers {
  /** Each gives its server's host and port. */
  alertmanager(config: object): Promise<string>;
  prometheus(config: object): Promise<string>;
  stop(): Promise<void>;
}

export const at = (address: string): object => ({ static_configs: [{ targets: [address] }] });

export function serversIn(folder: string): Servers {
  const children: ChildProcess[] = [];
  async function start(program: string, config: object, ...flags: string[]): Promise<string> {
    const address = `127.0.0.1:${await freePort()}`;
    writeFileSync(join(folder, `${program}.yml`), JSON.stringify(config));
    const args = [`--config.file=${program}.yml`, `--web.listen-address=${address}`, ...flags];
    const child = spawn(program, args, { cwd: folder, stdio: 'ignore' });
    await once(child, 'spawn').catch(() => {
      throw new Error(`This part needs ${program} on PATH.`);
    });
    children.push(child);
    return address;
  }
  return {
    alertmanager: (config) =>
      start('prometheus-alertmanager', config, '--storage.path=am', '--cluster.listen-address='),
    prometheus: (config) => start('prometheus', config, '--storage.tsdb.path=tsdb'),
    async stop() {
      for (const child of children) if (child.kill('SIGKILL')) await once(child, 'exit');
    },
  };
}
