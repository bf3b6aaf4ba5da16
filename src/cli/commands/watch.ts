import { findRoot } from '../../adapters/root/root.js';
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import type { RunStatus } from '../../domain/run.js';
import { rescueStranded } from '../../run/rescue.js';
import { holdRunningEngine } from '../../temporal/engine-file.js';
import { ask } from '../ask.js';
import type { GlobalOptions } from '../context.js';
import { LiveView } from '../live-view.js';
import { printOutcome } from '../outcome.js';
import { printProgress } from '../output.js';

export default async function watch(options: GlobalOptions, runId: string | undefined): Promise<ExitCode> {
  const root = findRoot(options.root);
  // Before the look, so that a run which is found unfinished still has its engine afterwards.
  holdRunningEngine(root);
  if (root) await rescueStranded(root, printProgress);
  const found = await ask(options, 'whereabouts', runId ?? null);
  if (found.outcome) return printOutcome(options, found.outcome);
  if (found.run_id === null)
    throw new SmithError('No run is in flight. Start one with "smith run TARGET".', EXIT.usage);

  const [{ connect, requireRun }, { follow }] = await Promise.all([import('../../client.js'), import('../follow.js')]);
  const connected = await connect(root);
  const handle = await requireRun(connected, found.run_id);
  const view = new LiveView();
  const onStatus = (status: RunStatus): boolean => {
    view.update(status);
    return false;
  };
  const onInterrupt = (): void => void process.kill(process.pid, 'SIGINT');
  const outcome = await follow({ options, connected, handle, view, onStatus, onInterrupt }).finally(() => view.close());
  return outcome ? printOutcome(options, outcome) : EXIT.ok;
}
