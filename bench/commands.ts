// This module measures how quickly commands start, and how soon `smith run` injects.
import { spawnSync } from 'node:child_process';
import { rmSync, statSync } from 'node:fs';
import { packagePath } from '../src/adapters/files/package-path.js';
import type { Bench } from './bench.js';
import { median, medianOf, relative, type Row, within } from './figures.js';

const REPEATS = 31;

export function startUp({ smith, world }: Bench): Promise<Row[]> {
  smith.enroll(...Array.from({ length: 10 }, (_, index) => world.target({ id: `proxy-${index}` })));
  const time = (args: string[], endedAt = (): number => Date.now()): number => {
    const startedAt = Date.now();
    if (spawnSync(process.execPath, args, { env: smith.env }).status !== 0)
      throw new Error(`node ${args.join(' ')} failed.`);
    return endedAt() - startedAt;
  };
  const cli = packagePath('dist', 'smith.js');
  // In turns, so that a change in the machine's load falls on all alike.
  const rounds = Array.from({ length: REPEATS }, () => {
    rmSync(smith.root.killSwitch, { force: true });
    return {
      node: time(['-e', '0']),
      status: time([cli, 'status']),
      abort: time([cli, 'abort'], () => statSync(smith.root.killSwitch).mtimeMs),
    };
  });
  const of = (key: keyof (typeof rounds)[number]): number => median(rounds.map((round) => round[key]));
  return Promise.resolve([
    relative('`smith status`, 10 targets, against `node -e 0`', of('status'), of('node'), 8),
    relative('`smith abort` to `KILL_SWITCH` on disk, against `node -e 0`', of('abort'), of('node'), 2),
  ]);
}

export async function toInject({ smith, enroll }: Bench): Promise<Row[]> {
  const time = async (): Promise<number> => {
    enroll();
    const startedAt = Date.now();
    await smith.cli('run', 'staging-proxy', '--yes');
    return (smith.records().at(-1)?.timeline.inject_at ?? NaN) - startedAt;
  };
  const embedded = await medianOf(5, time);
  await smith.up();
  return [
    within('`smith run` to inject, one baseline sample, engine up', await medianOf(11, time), 1000),
    within('The same with no engine, so embedded', embedded, 4500),
  ];
}
