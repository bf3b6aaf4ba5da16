// This module is `smith failsafe`, the failsafe as a service. In a container, a detached one would die with its worker.
import { setTimeout as sleep } from 'node:timers/promises';
import { log } from '../../background/log.js';
import { EXIT, type ExitCode } from '../../domain/errors.js';
import { isPresent } from '../../domain/journal/questions.js';
import { standBy } from '../../run/failsafe.js';
import { armedRuns } from '../../run/rescue.js';
import { type GlobalOptions, requireRoot } from '../context.js';
import { printResult } from '../output.js';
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
