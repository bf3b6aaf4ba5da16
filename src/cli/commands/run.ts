// This module is `smith run` for one target. Several go on to a game day.
import type { Command } from 'commander';
import { EngineKeeper } from '../../library/engine-keeper.js';
import { runTarget } from '../../library/run.js';
import { printProgress } from '../../platform/output.js';
import { findRoot } from '../../platform/root.js';
import { resultOf } from '../../run/run-request.js';
import type { ExitCode } from '../../shared/errors.js';
import type { Detached, RunOptions } from '../attach.js';
import { action, KEY_HELP } from '../context.js';
import { checkJunitPath, writeJunit } from '../junit-file.js';
import { theOneNamed, withTargets } from '../selection.js';

export default async function run(options: RunOptions, words: string[]): Promise<ExitCode> {
  const word = theOneNamed(options, words);
  checkJunitPath(options);
  if (word === undefined) return (await import('../game-day-run.js')).runDay(options, words);

  const keeper = new EngineKeeper(findRoot(options.root));
  try {
    const ended = await runTarget<Detached>(keeper, word, {
      key: options.key,
      say: printProgress,
      loadAttendant: async () => {
        const { askToAnnounce, attach } = await import('../attach.js');
        return { askToAnnounce: options.yes ? undefined : askToAnnounce, attend: (run) => attach(options, run) };
      },
    });
    const { printDetached, printOutcome } = await import('../outcome.js');
    if ('detached' in ended) return printDetached(options, ended);
    await writeJunit(options.junit, [resultOf(ended.outcome)]);
    return printOutcome(options, ended.outcome, ended.preflight ? [ended.preflight, 'LIVE'] : undefined);
  } finally {
    await keeper.release();
  }
}

export function declare(command: Command): void {
  withTargets(command)
    .summary('run the live experiment, or a game day of several')
    .description(
      'Inject the fault, watch the probe, the alert and the service, restore, and record the verdict. Ctrl-C aborts the ' +
        'run and waits for the restore; a second Ctrl-C detaches, and the restore goes on.',
    )
    .option('-y, --yes', "post this run's Slack messages without asking; never an approval")
    .option('--detach', "print the run's id once it has passed its gates, and leave it running")
    .option('--junit <file>', 'also write the result as JUnit XML')
    .option('--key <file>', `sign the request with ${KEY_HELP}`)
    .addHelpText(
      'after',
      '\nExamples:\n  smith run staging-proxy\n  smith run staging-proxy --yes --json --junit smith.xml\n  smith run --tag edge --prod',
    )
    .action(action(run));
}
