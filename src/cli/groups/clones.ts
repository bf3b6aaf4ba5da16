// This module declares the commands for clones and quarantines.
import type { Command } from 'commander';
import { lazy } from '../lazy.js';

const BY = ['--by <name>', 'who is asking, for the audit log (default: the OS user)'] as const;

function addReplicate(program: Command): void {
  program
    .command('replicate')
    .summary('spawn or tear down a clone, or change a cap')
    .description('A clone is a read-only watcher with one scope and one role. No clone injects.')
    .option('--scope <scope>', 'workflow:<run id>, squad:<owner> or project:<slug>')
    .option('--role <role>', 'spawn an observer, auditor or investigator')
    .option('--teardown', 'end the clones of --scope, or the one that --clone names')
    .option('--clone <id>', 'a clone, as "smith clones" lists it')
    .option('--cap <count>', "lower the scope's cap at once, or ask for a higher one")
    .option('--reason <text>', 'why the cap should change')
    .option(...BY)
    .addHelpText(
      'after',
      `
Examples:
  smith replicate --scope squad:platform-team --role observer
  smith replicate --scope project:proxy --cap 6 --reason "load test week"
  smith replicate --teardown --scope squad:platform-team`,
    )
    .action(lazy(() => import('../commands/replicate.js')));
}

function addQuarantine(program: Command): void {
  const quarantine = program
    .command('quarantine')
    .summary('decide on the quarantines that investigators propose')
    .description('Runs on a target are refused from a proposal until it is rejected or released. Needs no engine.')
    .addHelpText('after', '\nExample:\n  smith quarantine release staging-proxy --reason "restore script mended"');
  quarantine
    .command('list', { isDefault: true })
    .description('show proposals and quarantines, with their evidence')
    .action(lazy(() => import('../commands/quarantine-list.js')));

  const decisions = {
    approve: 'turn a proposal into a quarantine',
    reject: 'drop a proposal, so that the target may run again',
    release: 'end a quarantine, so that the target may run again',
  };
  for (const [decision, description] of Object.entries(decisions)) {
    quarantine
      .command(decision)
      .description(description)
      .argument('[target]', 'may be left out when there is only one')
      .option('--reason <text>', 'why, for the audit log')
      .option(...BY)
      .setOptionValue('decision', decision)
      .action(lazy(() => import('../commands/quarantine-decide.js')));
  }
}

export function addClonesCommands(program: Command): void {
  addReplicate(program);
  program
    .command('clones')
    .summary('list the living clones')
    .description('Lists the living clones, and the requests for a higher cap that await a decision.')
    .addHelpText('after', '\nExample:\n  smith clones --json')
    .action(lazy(() => import('../commands/clones.js')));
  addQuarantine(program);
}
