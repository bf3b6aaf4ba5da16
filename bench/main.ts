// This module is `npm run bench`. It runs the parts that are named, or all of them, and prints a Markdown table.
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { measureAppend } from './append.js';
import { onBenches } from './bench.js';
import { type Builds, buildsAgainst } from './builds.js';
import { startUp, toInject } from './commands.js';
import { measureCoverage } from './coverage.js';
import { history, memory } from './endurance.js';
import { ms, type Rows } from './figures.js';
import { parseStall } from './parse-stall.js';
import { crashes, reactions } from './reactions.js';
import { measureScale } from './scale.js';
import { measureScan } from './scan.js';
import { measureZones } from './zones.js';

const PARTS: Record<string, (builds: Builds) => Rows> = {
  reactions: (builds) => onBenches(builds, reactions),
  crashes: ({ now }) => onBenches({ now }, crashes),
  startup: (builds) => onBenches(builds, startUp),
  inject: (builds) => onBenches(builds, toInject),
  memory: ({ now }) => onBenches({ now }, memory),
  history: ({ now }) => onBenches({ now }, history),
  scale: measureScale,
  parse: (builds) => onBenches(builds, parseStall),
  append: measureAppend,
  coverage: measureCoverage,
  scan: measureScan,
  zones: measureZones,
};

function readCommandLine(): { names: string[]; against: string | undefined; builds: Builds } {
  try {
    const { values, positionals } = parseArgs({ options: { against: { type: 'string' } }, allowPositionals: true });
    const all = Object.keys(PARTS);
    const unknown = positionals.find((name) => !all.includes(name));
    if (unknown !== undefined) throw new Error(`There is no part "${unknown}". Choose from: ${all.join(', ')}.`);
    const { against } = values;
    return { names: positionals.length > 0 ? positionals : all, against, builds: buildsAgainst(against) };
  } catch (error) {
    console.error(`${(error as Error).message}\nUsage: npm run bench -- [--against COMMIT] [PART...]`);
    process.exit(2);
  }
}

const { names, against, builds } = readCommandLine();
const printRow = (measure: string, before: string, ...rest: string[]): void =>
  console.log(`| ${[measure, ...(against === undefined ? [] : [before]), ...rest].join(' | ')} |`);

console.log(
  `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}\n`,
);
printRow('Measure', against ?? '', 'Result', 'Target', 'Met');
printRow('---', '---', '---', '---', '---');
for (const name of names) {
  const startedAt = Date.now();
  try {
    for await (const { measure, before, result, target, met } of (await PARTS[name]?.(builds)) ?? [])
      printRow(measure, before ?? '–', result, target, met ? 'yes' : 'NO');
    console.error(`The part "${name}" took ${ms(Date.now() - startedAt)}.`);
  } catch (error) {
    console.error(`The part "${name}" failed.`, error);
    process.exitCode = 1;
  }
}
