import { setTimeout as sleep } from 'node:timers/promises';
import { RunFolder } from '../../adapters/run/folder.js';
import { readInflight } from '../../adapters/run/inflight.js';
import { log } from '../../background/log.js';
import { EXIT, type ExitCode } from '../../domain/errors.js';
import { standBy } from '../../run/failsafe.js';
import { mayActOn } from '../../run/restore.js';
import { Run } from '../../run/run.js';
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
    const inflight = readInflight(root);
    const run = inflight && Run.open(new RunFolder(root, inflight.run_id));
    if (run && mayActOn(run) && !run.folder.has('outcome')) {
      log('info', 'standing by', { run_id: inflight.run_id, target: inflight.target });
      await standBy(run, () => leaving.signal.aborted);
    }
    await sleep(POLL_MS);
  }
  return EXIT.ok;
}
