// This module declares the commands that look at targets, run them and answer for them.
import type { Command } from 'commander';
import { lazy } from '../lazy.js';

const KEY = "a private SSH key, or the public half of one in your agent (default: the agent's)";

const withTargets = (command: Command): Command =>
  command
    .argument(
      '[targets...]',
      "a target's id, several for a game day, or a Linear ticket such as SEC-123 that names one",
    )
    .option('--tag <tag>', 'a game day of the targets with this tag; may be repeated', (tag, tags?: string[]) => [
      ...(tags ?? []),
      tag,
    ])
    .option('--due', 'a game day of the targets that are due')
    .option('--all', 'a game day of every enabled target')
    .option('--prod', 'let --tag, --due and --all take prod targets too');

function addDecision(program: Command, decision: 'approve' | 'decline', summary: string): Command {
  return program
    .command(decision)
    .summary(summary)
    .description(
      `${decision === 'approve' ? 'Approve' : 'Decline'} the run, game day or request for a higher clone cap that is waiting.`,
    )
    .argument('[id]', "a run's, game day's or request's id (default: the one that is waiting)")
    .option('--by <name>', 'who decides, for the audit log (default: the OS user)')
    .option('--reason <text>', 'why, for the audit log')
    .option('--risk <class>', "for a project's clone cap: medium, high or critical")
    .setOptionValue('decision', decision)
    .addHelpText('after', `\nExample:\n  smith ${decision} --reason "checked with the on-call"`)
    .action(lazy(() => import('../commands/decide.js')));
}

export function addExperimentCommands(program: Command): void {
  program
    .command('status')
    .summary("the kill switch, the run in flight and each target's last verdict")
    .description(
      "Show the kill switch, the run in flight, each target's last verdict, and whatever needs a person. Needs no engine.",
    )
    .action(lazy(() => import('../commands/status.js')));

  program
    .command('list')
    .summary("every target's full card")
    .description(
      "Show every target's hypothesis, actions, blast radius, SLAs, owner and last verdict. Needs no engine.",
    )
    .action(lazy(() => import('../commands/list.js')));

  withTargets(program.command('dry-run'))
    .summary('check the gates and show what a run would do')
    .description(
      'Check the gates and show the experiment. Runs no action, sends nothing and writes nothing. Needs no engine.',
    )
    .addHelpText('after', '\nExamples:\n  smith dry-run staging-proxy\n  smith dry-run --due')
    .action(lazy(() => import('../commands/dry-run.js')));

  withTargets(program.command('run'))
    .summary('run the live experiment, or a game day of several')
    .description(
      'Inject the fault, watch the probe, the alert and the service, restore, and record the verdict. Ctrl-C aborts the ' +
        'run and waits for the restore; a second Ctrl-C detaches, and the restore goes on.',
    )
    .option('-y, --yes', "post this run's Slack messages without asking; never an approval")
    .option('--detach', "print the run's id once it has passed its gates, and leave it running")
    .option('--junit <file>', 'also write the result as JUnit XML')
    .option('--key <file>', `sign the request with ${KEY}`)
    .addHelpText(
      'after',
      '\nExamples:\n  smith run staging-proxy\n  smith run staging-proxy --yes --json --junit smith.xml\n  smith run --tag edge --prod',
    )
    .action(lazy(() => import('../commands/run.js')));

  program
    .command('watch')
    .summary('follow a run, and exit as "run" would')
    .description('Follow a run or a game day, and exit as "smith run" would. Ctrl-C only stops watching.')
    .argument('[run-id]', 'default: the one in flight, or else the latest')
    .action(lazy(() => import('../commands/watch.js')));

  addDecision(program, 'approve', 'let the waiting run inject')
    .option('--key <file>', `sign the approval with ${KEY}`)
    .option('--print', "send nothing, and print the payload to paste into Temporal's UI");
  addDecision(program, 'decline', 'end the waiting run without injecting');
}
