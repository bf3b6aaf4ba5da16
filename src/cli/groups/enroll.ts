// This module declares `smith enroll`.
import type { Command } from 'commander';
import { lazy } from '../lazy.js';

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

const EXAMPLE = `
Example:
  smith enroll node-b --rule NodeDown --label node=b --owner edge \\
    --prometheus http://prometheus:9090 --alertmanager http://alertmanager:9093 \\
    --service https://staging.example/health --fault process --set pid_file=/run/node-b.pid`;

export function addEnrollCommands(program: Command): void {
  program
    .command('enroll')
    .argument('[id]', 'the id of the new target')
    .summary('turn an alerting rule into a registry entry')
    .description(
      'Add a target to the registry, with its probe, alert and SLAs taken from a Prometheus rule and the real ' +
        'intervals. On a terminal, asks for what is missing. Injects nothing, and never enables or signs off a target.',
    )
    .option('--rule <name>', 'the alerting rule that the fault should set off')
    .option('--label <name=value>', 'picks the one alert of that rule; may be repeated', repeated)
    .option('--prometheus <url>', 'the server that has the rule')
    .option('--alertmanager <url>', 'where the alert arrives')
    .option('--service <url>', 'shows whether users are still served')
    .option('--owner <team>', 'who must sign it off')
    .option('--fault <type>', 'a built-in fault; "smith faults" lists them')
    .option('--set <key=value>', 'a key of the fault; may be repeated', repeated)
    .option(
      '--key <key=value>',
      'any other key of the target, such as probe.token_env=TOKEN; may be repeated',
      repeated,
    )
    .option('--print', 'print the entry, without saving it or examining the fault')
    .addHelpText('after', EXAMPLE)
    .action(lazy(() => import('../commands/enroll.js')));
}
