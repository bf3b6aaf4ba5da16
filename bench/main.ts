// This module is `npm run bench`. It runs the parts that are named, or all of them, and prints a Markdown table.
import { cpus, totalmem } from 'node:os';
import { measureAppend } from './append.js';
import { withBench } from './bench.js';
import { startUp, toInject } from './commands.js';
import { measureCoverage } from './coverage.js';
import { history, memory } from './endurance.js';
import type { Row } from './figures.js';
import { crashes, reactions } from './reactions.js';
import { measureScale } from './scale.js';

const PARTS: Record<string, () => Promise<Row[]>> = {
  reactions: () => withBench(reactions),
  crashes: () => withBench(crashes),
  startup: () => withBench(startUp),
  inject: () => withBench(toInject),
  memory: () => withBench(memory),
  history: () => withBench(history),
  scale: measureScale,
  append: measureAppend,
  coverage: measureCoverage,
};

const wanted = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
console.log(
  `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}\n`,
);
console.log('| Measure | Result | Target | Met |\n| --- | --- | --- | --- |');
for (const name of wanted) {
  const part = PARTS[name];
  if (!part) throw new Error(`There is no part "${name}". Choose from: ${Object.keys(PARTS).join(', ')}.`);
  for (const { measure, result, target, met } of await part())
    console.log(`| ${measure} | ${result} | ${target} | ${met ? 'yes' : 'NO'} |`);
}
