// This module is `smith demo`, which runs a scan, a drill and two faults on a throwaway service.
import type { StdioOptions } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Command } from 'commander';
import {
  type DemoResult,
  type DemoRun,
  renderClosing,
  renderFinding,
  renderOpening,
  renderStep,
} from '../../demo/demo-screens.js';
import { DRILL, EXPERIMENTS, type Step } from '../../demo/experiments.js';
import { Stage } from '../../demo/stage.js';
import type { RunRecord } from '../../evidence/record.js';
import { listFolder, readOwnJson, readText } from '../../platform/files.js';
import { printProgress, printResult } from '../../platform/output.js';
import type { Root } from '../../platform/root.js';
import { findTemporal } from '../../platform/temporal/temporal-program.js';
import { isBroken, type ScanResult } from '../../rules/scan/result.js';
import { EXIT, type ExitCode, misuse } from '../../shared/errors.js';
import { action, type GlobalOptions } from '../context.js';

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
  const result: DemoResult = { outcome: 'as_expected', scan: null, drill: null, runs: [], finding: null, report: null };
  const shown: StdioOptions = ['ignore', options.json ? 2 : 1, 2];

  async function scan(): Promise<void> {
    printProgress(renderStep('A scan: smith scan', 'Only read. Could each rule fire, and would its alert be routed?'));
    if ((await stage.smith(['scan'], shown, signal)) !== EXIT.fail) result.outcome = 'unexpected';
    const { rules = [] } = await stage.json<Partial<ScanResult>>(['scan']);
    result.scan = { rules: rules.length, broken: rules.filter(isBroken).map(({ name }) => name) };
  }

  async function run(title: string, { target, expected, introduction }: Step): Promise<DemoRun> {
    printProgress(renderStep(`${title}: smith run ${target}`, introduction));
    await stage.smith(['run', target, '--yes'], shown, signal);
    const { verdict = null, restore_confirmed = null, finding_id } = recordOf(stage.root, target) ?? {};
    if (verdict !== expected || !restore_confirmed) result.outcome = 'unexpected';
    if (finding_id) result.finding = readText(join(stage.root.findings, `${finding_id}.md`)) ?? null;
    return { target, expected, verdict, restore_confirmed };
  }

  printProgress('Starting the service, the stand-ins and Temporal…');
  await stage.startService();
  // A scan needs no engine.
  await Promise.all([stage.startEngine(), signal.aborted || scan()]);
  if (!signal.aborted) result.drill = await run('A drill', DRILL);
  for (const [index, experiment] of EXPERIMENTS.entries())
    if (!signal.aborted) result.runs.push(await run(`Fault ${index + 1} of ${EXPERIMENTS.length}`, experiment));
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
    throw misuse(`The report cannot be written to ${options.out}. Name another file with --out.`);
  }
  printProgress(renderOpening());
  const stage = new Stage(await findTemporal(printProgress));

  const interruption = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interruption.abort());
  const result = await perform(stage, options, interruption.signal).finally(() => stage.clear());
  printResult(options, result, () => renderClosing(result));
  return EXIT_OF[result.outcome];
}

export function declare(command: Command): void {
  command
    .summary('watch a scan, a drill and two faults on a throwaway service')
    .description(
      'Starts a two-node service in a scratch folder, with stand-ins for Prometheus and Alertmanager. Runs a scan, a ' +
        'drill and two faults on them: a PASS, and a FAIL that finds a blind spot in the alert rule. It uses none of ' +
        'your settings, and leaves only a report.',
    )
    .option('--out <file>', 'where to write the report', 'smith-demo-report.html')
    .addHelpText('after', '\nExample:\n  smith demo --out first-report.html')
    .action(action(demo));
}
