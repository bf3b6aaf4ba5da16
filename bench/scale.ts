// This module measures the commands that read every record, on a large installation.

import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { definitionHash } from '../src/adapters/config/definition.js';
import { loadRegistry } from '../src/adapters/config/registry.js';
import { sealed } from '../src/adapters/evidence/audit-rows.js';
import { writeFinding } from '../src/adapters/evidence/findings.js';
import { sha256 } from '../src/adapters/files/digest.js';
import { fromRoot, type Root, rootAt } from '../src/adapters/root/root.js';
import type { AlertPath } from '../src/domain/alert-path/path.js';
import type { AuditEvent } from '../src/domain/audit.js';
import { dayOf } from '../src/domain/day.js';
import { findingOf } from '../src/domain/evidence/finding.js';
import type { RunRecord } from '../src/domain/record.js';
import { median, ms, type Row } from './figures.js';
import { syntheticRegistry, syntheticRun } from './synthetic-run.js';

const CLI = fileURLToPath(new URL('../dist/smith.js', import.meta.url));
const RUNS_PER_TARGET = 10;
const REPEATS = 3;
const WEEK_MS = 7 * 86_400_000;

/** Loaded before the CLI, to report what the process used as it exits. */
const METER =
  'data:text/javascript,import{writeSync}from"node:fs";' +
  'process.on("exit",()=>writeSync(3,JSON.stringify(process.resourceUsage())))';

const LIMITS_MS = { status: 2000, report: 10_000, verify: 10_000 };
const LIMIT_MB = 500;

interface Cost {
  elapsedMs: number;
  peakMb: number;
}

/** Weekly runs of each target, one in ten a FAIL with its finding, and two audit lines a run. */
export function fill(root: Root, targetCount: number, pathFor?: (index: number, run: RunRecord) => AlertPath): void {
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
    for (let week = 0; week < RUNS_PER_TARGET; week++) {
      const run = syntheticRun({
        target: target.id,
        startedAt: Date.now() - (RUNS_PER_TARGET - week) * WEEK_MS,
        alertedAfter: (index + week) % 10 === 0 ? null : 9 + week,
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
}

export function measure(root: Root, ...command: string[]): Cost {
  const samples = Array.from({ length: REPEATS }, (): Cost => {
    const startedAt = performance.now();
    const { status, output } = spawnSync(process.execPath, ['--import', METER, CLI, '--root', root.dir, ...command], {
      cwd: root.dir,
      env: { PATH: process.env.PATH },
      stdio: ['ignore', 'ignore', 'inherit', 'pipe'],
    });
    if (status !== 0) throw new Error(`smith ${command[0]} exited ${status}.`);
    const { maxRSS } = JSON.parse(String(output[3])) as NodeJS.ResourceUsage;
    return { elapsedMs: performance.now() - startedAt, peakMb: Math.round(maxRSS / 1024) };
  });
  return { elapsedMs: median(samples.map((it) => it.elapsedMs)), peakMb: Math.max(...samples.map((it) => it.peakMb)) };
}

/** Measures the built CLI on a large installation, and on one a tenth of its size. */
export async function measureScale(): Promise<Row[]> {
  const folder = await mkdtemp(join(tmpdir(), 'smith-scale-'));
  try {
    const [small, large] = [rootAt(join(folder, 'small')), rootAt(join(folder, 'large'))];
    fill(small, 100);
    fill(large, 1000);
    return Object.entries(LIMITS_MS).map(([command, limitMs]) => {
      const [tenth, { elapsedMs, peakMb }] = [measure(small, command), measure(large, command)];
      const growth = elapsedMs / tenth.elapsedMs;
      return {
        measure: `\`smith ${command}\`, 1,000 targets and 10,000 records`,
        result: `${ms(elapsedMs)}, ${peakMb} MB; ${growth.toFixed(1)} × a tenth of the data`,
        target: `${ms(limitMs)}, ${LIMIT_MB} MB; 10 ×`,
        met: elapsedMs < limitMs && peakMb < LIMIT_MB && growth <= 10,
      };
    });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
