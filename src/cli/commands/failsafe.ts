// This module is `smith failsafe`, the failsafe as a service. In a container, a detached one would die with its worker.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { isPresent } from '../../journal/state.js';
import { log } from '../../platform/log.js';
import { printResult } from '../../platform/output.js';
import { standBy } from '../../run/failsafe.js';
import { armedRuns } from '../../run/rescue.js';
import { EXIT, type ExitCode } from '../../shared/errors.js';
import { action, type GlobalOptions, requireRoot } from '../context.js';
import { shutdownSignal } from '../serve.js';

const POLL_MS = 50;

export default async function failsafe(options: GlobalOptions): Promise<ExitCode> {
  const root = requireRoot(options);
  const leaving = new AbortController();
  void shutdownSignal().then(() => leaving.abort());
  printResult(options, { ready: true }, () => "Smith's failsafe is ready.");
  while (!leaving.signal.aborted) {
    const run = armedRuns(root).find(({ state, view }) => !isPresent(state, state.failsafe, view));
    if (run) {
      log('info', 'standing by', { run_id: run.id, target: run.target.id });
      await standBy(run, () => leaving.signal.aborted);
    }
    await sleep(POLL_MS);
  }
  return EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary('run the failsafe as a service, for workers in containers')
    .description(
      'Stand by for every run of this root. Workers with SMITH_FAILSAFE=service wait for it before they inject.',
    )
    .action(action(failsafe));
}
