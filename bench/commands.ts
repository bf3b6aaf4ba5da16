// This module measures how quickly commands start, and how soon `smith run` injects.
import { spawnSync } from 'node:child_process';
import { rmSync, statSync } from 'node:fs';
import type { Bench } from './bench.js';
import { beside, inTurns, mapPair, median, type Pair, relative, type Row, shareOfBefore, within } from './figures.js';

const REPEATS = 20;
const EMBEDDED_REPEATS = 3;

function timeCommands({ smith, world }: Bench): Record<'node' | 'status' | 'abort', number> {
  smith.enroll(...Array.from({ length: 10 }, (_, index) => world.target({ id: `proxy-${index}` })));
  rmSync(smith.root.killSwitch, { force: true });
  const time = (args: string[], endedAt = (): number => Date.now()): number => {
    const startedAt = Date.now();
    if (spawnSync(process.execPath, args, { env: smith.env }).status !== 0)
      throw new Error(`node ${args.join(' ')} failed.`);
    return endedAt() - startedAt;
  };
  return {
    node: time(['-e', '0']),
    status: time([smith.program, 'status']),
    abort: time([smith.program, 'abort'], () => statSync(smith.root.killSwitch).mtimeMs),
  };
}

export async function startUp(benches: Pair<Bench>): Promise<Row[]> {
  const rounds = await inTurns(REPEATS, benches, timeCommands);
  const of = (key: 'node' | 'status' | 'abort'): Pair<number> =>
    mapPair(rounds, (samples) => median(samples.map((round) => round[key])));
  const row = (measure: string, { now, before }: Pair<number>, times: number): Row =>
    beside(before, relative(`${measure}, against \`node -e 0\``, now, of('node').now, times));
  return [
    row('`smith status`, 10 targets', of('status'), 8),
    row('`smith abort` to `KILL_SWITCH` on disk', of('abort'), 2),
  ];
}

async function timeToInject({ smith, enroll }: Bench): Promise<number> {
  enroll();
  const startedAt = Date.now();
  const { code, stdout, stderr } = await smith.cli('run', 'staging-proxy', '--yes');
  if (code !== 0) throw new Error(`The run did not pass. ${stdout}${stderr}`);
  return (smith.records().at(-1)?.timeline.inject_at ?? NaN) - startedAt;
}

export async function* toInject(benches: Pair<Bench>): AsyncIterable<Row> {
  const embedded = mapPair(await inTurns(EMBEDDED_REPEATS, benches, timeToInject), median);
  yield beside(embedded.before, within('`smith run` to inject, one baseline sample, no engine', embedded.now, 4500));
  await Promise.all([benches.now.smith.up(), benches.before?.smith.up()]);
  const up = mapPair(await inTurns(REPEATS, benches, timeToInject), median);
  yield shareOfBefore('The same with the engine up', up, 0.6, 1000);
}
