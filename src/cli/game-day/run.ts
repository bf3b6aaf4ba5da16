// This module is `smith run` for several targets.
import { findRoot } from '../../adapters/root/root.js';
import { EXIT, type ExitCode } from '../../domain/errors.js';
import type { RunOptions } from '../attach.js';
import { writeJunit } from '../junit-file.js';
import { printDetached } from '../outcome.js';
import { printResult } from '../output.js';
import { NOTHING_DUE } from '../render/game-day.js';
import { withEngine } from '../with-engine.js';
import { selectDay } from './selection.js';
import { printDay, resultsOf } from './summary.js';

export async function runDay(options: RunOptions, words: string[]): Promise<ExitCode> {
  const selected = await selectDay(options, words);
  if (selected.plan.length === 0) {
    await writeJunit(options.junit, []);
    printResult(options, { runs: [] }, () => NOTHING_DUE);
    return EXIT.ok;
  }
  const root = findRoot(options.root);
  return withEngine(root, async (engine) => {
    const [{ connectTo }, { startAndFollowDay }] = await Promise.all([
      import('../../client.js'),
      import('./attach.js'),
    ]);
    const ended = await startAndFollowDay(options, root, await connectTo(engine), selected);
    if ('detached' in ended) return printDetached(options, ended);
    await writeJunit(options.junit, resultsOf(ended));
    return printDay(options, ended);
  });
}
