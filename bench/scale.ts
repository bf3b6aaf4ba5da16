// This module measures the commands that read the records, on a large installation.

import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { AlertPath } from '../src/evidence/alert-path-schema.js';
import { type AuditEvent, sealed } from '../src/evidence/audit-lines.js';
import { appendAudit } from '../src/evidence/audit-log.js';
import type { RunRecord } from '../src/evidence/record.js';
import { writeRecord } from '../src/evidence/records.js';
import { writeFinding } from '../src/findings/finding-files.js';
import { findingOf } from '../src/findings/finding-text.js';
import { sha256 } from '../src/platform/digest.js';
import { packagePath } from '../src/platform/own-folders.js';
import { fromRoot, type Root, rootAt } from '../src/platform/root.js';
import { definitionHash } from '../src/registry/definition.js';
import { loadRegistry } from '../src/registry/registry.js';
import { EXIT } from '../src/shared/errors.js';
import { dayOf } from '../src/shared/text.js';
import type { Builds } from './builds.js';
import { beside, inTurns, mapPair, median, medianOf, ms, relative, type Row, within } from './figures.js';
import { syntheticRegistry, syntheticRun } from './synthetic-run.js';

const CLI = packagePath('dist', 'smith.js');
const REPEATS = 3;
const GROWTH_REPEATS = 5;
const WEEK_MS = 7 * 86_400_000;

/** Loaded before the CLI, to report what the process used as it exits. */
const METER =
  'data:text/javascript,import{writeSync}from"node:fs";' +
  'process.on("exit",()=>writeSync(3,JSON.stringify(process.resourceUsage())))';

const LIMITS_MS = { status: 2000, report: 10_000, verify: 10_000 };
const NO_INDEX_LIMIT_MS = 5000;
const LIMIT_MB = 500;
const REPORT_LIMIT_MB = 5;

interface Cost {
  elapsedMs: number;
  peakMb: number;
}

export type PathFor = (index: number, run: RunRecord) => AlertPath;

/** Weekly runs of each target, one in ten a FAIL with its finding, and two audit lines a run. */
export function fill(root: Root, targetCount: number, runsEach: number, pathFor?: PathFor): Root {
  mkdirSync(root.runs, { recursive: true });
  writeFileSync(root.registry, syntheticRegistry(Array.from({ length: targetCount }, (_, index) => `proxy-${index}`)));
  const lines: string[] = [];
  let heads: string[] = [];
  const audit = (event: AuditEvent): void => {
    const { line, hash } = sealed(event, undefined, heads);
    lines.push(line);
    heads = [hash];
  };
  for (const [index, target] of loadRegistry(root).targets.entries()) {
    for (let week = 0; week < runsEach; week++) {
      const run = syntheticRun({
        target: target.id,
        startedAt: Date.now() - (runsEach - week) * WEEK_MS,
        alertedAfter: (index + week) % 10 === 0 ? null : 9 + (week % 10),
        definitionHash: definitionHash(target),
      });
      const record = pathFor ? { ...run, alert_path: pathFor(index, run) } : run;
      const { run_id, verdict, timestamp, inject_action } = record;
      const file = join(root.runs, `${dayOf(timestamp)}-${target.id}.json`);
      const [path, text] = [fromRoot(root, file), `${JSON.stringify(record, null, 2)}\n`];
      writeFileSync(file, text);
      audit({ event: 'inject', target: target.id, run_id, action: inject_action });
      audit({ event: 'record', target: target.id, run_id, verdict, path, sha256: sha256(text) });
      const finding = findingOf(record, path);
      if (finding) writeFinding(root, finding);
    }
  }
  writeFileSync(root.audit, lines.join(''));
  return root;
}

function costOf(program: string, root: Root, command: string[]): Cost {
  const startedAt = performance.now();
  const { status, output } = spawnSync(process.execPath, ['--import', METER, program, '--root', root.dir, ...command], {
    cwd: root.dir,
    env: { PATH: process.env.PATH },
    stdio: ['ignore', 'ignore', 'inherit', 'pipe'],
  });
  // A target whose one run failed is due.
  if (status !== EXIT.ok && !(command[0] === 'due' && status === EXIT.fail))
    throw new Error(`smith ${command[0]} exited ${status}.`);
  const { maxRSS } = JSON.parse(String(output[3])) as NodeJS.ResourceUsage;
  return { elapsedMs: performance.now() - startedAt, peakMb: Math.round(maxRSS / 1024) };
}

export function measure(root: Root, ...command: string[]): Cost {
  const samples = Array.from({ length: REPEATS }, () => costOf(CLI, root, command));
  return { elapsedMs: median(samples.map((it) => it.elapsedMs)), peakMb: Math.max(...samples.map((it) => it.peakMb)) };
}

/** The same 100 targets, with one run each and with a hundred. */
export interface Histories {
  few: Root;
  many: Root;
}

export const fillHistories = (folder: string, pathFor?: PathFor): Histories => ({
  few: fill(rootAt(join(folder, 'few')), 100, 1, pathFor),
  many: fill(rootAt(join(folder, 'many')), 100, 100, pathFor),
});

/** What a long history costs a command, once its first call has left an index. */
export async function growth(builds: Builds, { few, many }: Histories, ...command: string[]): Promise<Row> {
  const time = (program: string, root: Root): number => costOf(program, root, command).elapsedMs;
  for (const root of [few, many]) time(builds.now, root);
  const rounds = await inTurns(GROWTH_REPEATS, builds, (program) => ({
    few: program === builds.now ? time(program, few) : NaN,
    many: time(program, many),
  }));
  const manyMs = mapPair(rounds, (samples) => median(samples.map((round) => round.many)));
  const fewMs = median(rounds.now.map((round) => round.few));
  return beside(
    manyMs.before,
    relative(`\`smith ${command[0]}\` on 10,000 records, against 100`, manyMs.now, fewMs, 2),
  );
}

/** The calls that the index spares less, or nothing. */
async function* statusAfterChange({ few, many }: Histories): AsyncIterable<Row> {
  const timeAfter = (change: () => unknown, root: Root): Promise<number> =>
    medianOf(REPEATS, async () => {
      await change();
      return costOf(CLI, root, ['status']).elapsedMs;
    });
  async function addRun(root: Root): Promise<void> {
    const { record, ...stored } = writeRecord(root, syntheticRun({ target: 'proxy-0', startedAt: Date.now() }));
    const { target, run_id, verdict } = record;
    await appendAudit(root, { event: 'record', target, run_id, verdict, ...stored });
  }
  const fewMs = await timeAfter(() => addRun(few), few);
  yield relative('`smith status` on them just after a run', await timeAfter(() => addRun(many), many), fewMs, 2);
  const firstMs = await timeAfter(() => rmSync(many.local, { recursive: true }), many);
  yield within('`smith status` on them with no index, as in a new clone', firstMs, NO_INDEX_LIMIT_MS);
}

function* largeInstallation(builds: Builds, folder: string): Iterable<Row> {
  const small = fill(rootAt(join(folder, 'small')), 100, 10);
  const large = fill(rootAt(join(folder, 'large')), 1000, 10);
  for (const [command, limitMs] of Object.entries(LIMITS_MS)) {
    const [tenth, { elapsedMs, peakMb }] = [measure(small, command), measure(large, command)];
    const times = elapsedMs / tenth.elapsedMs;
    yield {
      measure: `\`smith ${command}\`, 1,000 targets and 10,000 records`,
      result: `${ms(elapsedMs)}, ${peakMb} MB; ${times.toFixed(1)} × a tenth of the data`,
      target: `${ms(limitMs)}, ${LIMIT_MB} MB; 10 ×`,
      met: elapsedMs < limitMs && peakMb < LIMIT_MB && times <= 10,
    };
  }
  const page = join(folder, 'report.html');
  const sizes = mapPair(builds, (program) => {
    costOf(program, large, ['report', '--out', page]);
    return statSync(page).size / 1e6;
  });
  const { now: result, before } = mapPair(sizes, (megabytes) => `${megabytes.toFixed(1)} MB`);
  const [target, met] = [`${REPORT_LIMIT_MB} MB`, sizes.now < REPORT_LIMIT_MB];
  yield { measure: 'Size of the report of those 10,000 runs', before, result, target, met };
}

export async function* measureScale(builds: Builds): AsyncIterable<Row> {
  const folder = await mkdtemp(join(tmpdir(), 'smith-scale-'));
  try {
    const histories = fillHistories(folder);
    yield growth(builds, histories, 'due');
    yield growth(builds, histories, 'status');
    yield* statusAfterChange(histories);
    yield* largeInstallation(builds, folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
