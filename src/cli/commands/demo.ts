// This module is `smith demo`, which runs two real experiments on a throwaway service.
import { accessSync, constants, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { listFolder, readOwnJson, readText } from '../../adapters/files/files.js';
import type { Root } from '../../adapters/root/root.js';
import { EXPERIMENTS } from '../../demo/experiments.js';
import { TARGET_OF } from '../../demo/service/plan.js';
import { Stage } from '../../demo/stage.js';
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import type { RunRecord } from '../../domain/record.js';
import { findTemporal } from '../../engine/temporal-program.js';
import type { GlobalOptions } from '../context.js';
import { printProgress, printResult } from '../output.js';
import { type DemoResult, renderClosing, renderFinding, renderOpening, renderStep } from '../render/demo.js';

interface DemoOptions extends GlobalOptions {
  out: string;
}

const EXIT_OF = { as_expected: EXIT.ok, unexpected: EXIT.broken, interrupted: EXIT.aborted } as const;

function canWriteFile(path: string): boolean {
  try {
    accessSync(dirname(path), constants.W_OK);
    return !statSync(path, { throwIfNoEntry: false })?.isDirectory();
  } catch {
    return false;
  }
}

const recordOf = (root: Root, target: string): RunRecord | undefined =>
  listFolder(root.runs)
    .map((name) => readOwnJson<RunRecord>(join(root.runs, name)))
    .find((record) => record?.target === target);

async function perform(stage: Stage, options: DemoOptions, signal: AbortSignal): Promise<DemoResult> {
  const result: DemoResult = { outcome: 'as_expected', runs: [], finding: null, report: null };
  printProgress('Starting the service, its monitor and Temporal…');
  await stage.startService();
  await stage.startEngine();

  for (const [index, { node, expected, introduction }] of EXPERIMENTS.entries()) {
    if (signal.aborted) break;
    const target = TARGET_OF[node];
    printProgress(renderStep(`Experiment ${index + 1} of ${EXPERIMENTS.length}: smith run ${target}`, introduction));
    await stage.smith(['run', target, '--yes'], ['ignore', options.json ? 2 : 1, 2], signal);
    const { verdict = null, restore_confirmed = null, finding_id } = recordOf(stage.root, target) ?? {};
    result.runs.push({ target, expected, verdict, restore_confirmed });
    if (verdict !== expected || !restore_confirmed) result.outcome = 'unexpected';
    if (finding_id) result.finding = readText(join(stage.root.findings, `${finding_id}.md`)) ?? null;
  }
  if (signal.aborted) return { ...result, outcome: 'interrupted' };

  if (result.finding) {
    printProgress(renderStep('The finding', 'A gap is written up as a Markdown file for the team that owns it.'));
    printProgress(renderFinding(result.finding));
  }
  const report = resolve(options.out);
  const exitCode = await stage.smith(['report', '--out', report], ['ignore', 'ignore', 2], signal);
  if (exitCode === EXIT.ok) return { ...result, report };
  return { ...result, outcome: signal.aborted ? 'interrupted' : 'unexpected' };
}

export default async function demo(options: DemoOptions): Promise<ExitCode> {
  if (!canWriteFile(resolve(options.out))) {
    throw new SmithError(`The report cannot be written to ${options.out}. Name another file with --out.`, EXIT.usage);
  }
  printProgress(renderOpening());
  const stage = new Stage(await findTemporal(printProgress));

  const interruption = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interruption.abort());
  const result = await perform(stage, options, interruption.signal).finally(() => stage.clear());
  printResult(options, result, () => renderClosing(result));
  return EXIT_OF[result.outcome];
}
