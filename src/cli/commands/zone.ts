// This module is `smith zone`, which makes a host's key and shows how the zones stand.
import type { Command } from 'commander';
import { printResult } from '../../platform/output.js';
import { CONTROL_NAME } from '../../registry/target-schema.js';
import { EXIT, type ExitCode } from '../../shared/errors.js';
import { initZone } from '../../zones/keys.js';
import { listZones, zonesScreen } from '../../zones/zone-list.js';
import { action, type GlobalOptions, requireRoot } from '../context.js';

function init(options: GlobalOptions & { replace?: boolean }, name: string): ExitCode {
  const made = initZone(requireRoot(options), name, options.replace === true);
  printResult(options, made, () =>
    [
      `This host ${made.created ? 'now' : 'already'} holds the private key of ${name}, in this user's state folder.`,
      name === CONTROL_NAME
        ? `Commit ${made.public_key}, and pull it on each zone's host.`
        : `Commit ${made.public_key}, and pull it at control. Then start "smith worker --zone ${name}" here.`,
    ].join('\n'),
  );
  return EXIT.ok;
}

async function list(options: GlobalOptions): Promise<ExitCode> {
  const zones = await listZones(requireRoot(options));
  printResult(options, { zones }, () => zonesScreen(zones));
  return zones.some(({ problems }) => problems.length > 0) ? EXIT.broken : EXIT.ok;
}

const EXAMPLE = `
Example:
  smith zone init control     # on the host that holds the evidence
  smith zone init dmz         # on the zone's host, in its own checkout
  smith worker --zone dmz     # there too, once both keys are committed and pulled`;

export function declare(command: Command): void {
  command
    .summary('run targets in networks that reach only Temporal')
    .description('A target with "zone: NAME" runs on that zone\'s host. Its gates, verdict and record stay at control.')
    .addHelpText('after', EXAMPLE);
  command
    .command('init <name>')
    .description("make this host's private key, and write the public one for you to commit")
    .option('--replace', 'make a new key in place of the one that the name has')
    .action(action(init));
  command
    .command('list')
    .description('ask each zone for its version, and whether its registry agrees; exits 1 if one has a problem')
    .action(action(list));
}
