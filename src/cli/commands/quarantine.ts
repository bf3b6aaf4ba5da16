// This module is `smith quarantine`, which lists quarantines, and approves, rejects or releases one.
import type { Command } from 'commander';
import { decisionText, quarantineScreen } from '../../clones/clone-screens.js';
import { imposeQuarantine, liftQuarantine, listQuarantines, type Quarantine } from '../../clones/quarantine.js';
import { appendAudit } from '../../evidence/audit-log.js';
import { withLock } from '../../platform/lock.js';
import { printResult } from '../../platform/output.js';
import { localFolder, type Root } from '../../platform/root.js';
import { EXIT, type ExitCode, misuse, type SmithError } from '../../shared/errors.js';
import { iso, oneLine } from '../../shared/text.js';
import { action, type GlobalOptions, osUser, requireRoot } from '../context.js';

const OUTCOMES = { approve: 'approved', reject: 'rejected', release: 'released' } as const;

interface Options extends GlobalOptions {
  decision: keyof typeof OUTCOMES;
  by?: string;
  reason?: string;
}

function choose(root: Root, decision: Options['decision'], named: string | undefined): Quarantine {
  const all = listQuarantines(root);
  const open = all.filter(({ state }) => decision === 'release' || state === 'proposed');
  const [chosen, ...others] = open.filter(({ target }) => named === undefined || target === named);
  if (chosen && others.length === 0) return chosen;

  const choices = open.map(({ target }) => target).join(', ');
  const unfit = (message: string): SmithError => misuse(oneLine(message));
  if (chosen) throw unfit(`Name the target to ${decision}: ${choices}.`);
  if (all.some(({ target }) => target === named)) {
    throw unfit(`${named} is quarantined already. "smith quarantine release ${named}" ends that.`);
  }
  const what = decision === 'release' ? 'quarantine' : 'proposal';
  throw unfit(
    `There is no ${what} to ${decision}${named ? ` for ${named}` : ''}.${choices && ` Choose from ${choices}.`}`,
  );
}

export default async function quarantineDecide(options: Options, named: string | undefined): Promise<ExitCode> {
  const root = requireRoot(options);
  const outcome = OUTCOMES[options.decision];
  const by = oneLine(options.by ?? '', 100) || osUser();
  const reason = oneLine(options.reason ?? '', 500) || null;

  const { target } = await withLock(localFolder(root, 'quarantine-lock'), async () => {
    const chosen = choose(root, options.decision, named?.trim().toLowerCase());
    // The audit line comes first, so that no target is ever freed without one.
    await appendAudit(root, { event: `quarantine_${outcome}`, target: chosen.target, by, reason });
    if (outcome === 'approved') imposeQuarantine(root, { ...chosen, by, since: iso(Date.now()) });
    else liftQuarantine(root, chosen.target);
    return chosen;
  });
  printResult(options, { outcome, target, by, reason }, () => decisionText(outcome, target));
  return EXIT.ok;
}

function list(options: GlobalOptions): ExitCode {
  const quarantines = listQuarantines(requireRoot(options));
  printResult(options, quarantines, () => quarantineScreen(quarantines));
  return EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary('decide on the quarantines that investigators propose')
    .description('Runs on a target are refused from a proposal until it is rejected or released. Needs no engine.')
    .addHelpText('after', '\nExample:\n  smith quarantine release staging-proxy --reason "restore script mended"');
  command
    .command('list', { isDefault: true })
    .description('show proposals and quarantines, with their evidence')
    .action(action(list));

  const decisions = {
    approve: 'turn a proposal into a quarantine',
    reject: 'drop a proposal, so that the target may run again',
    release: 'end a quarantine, so that the target may run again',
  };
  for (const [decision, description] of Object.entries(decisions)) {
    command
      .command(decision)
      .description(description)
      .argument('[target]', 'may be left out when there is only one')
      .option('--reason <text>', 'why, for the audit log')
      .option('--by <name>', 'who is asking, for the audit log (default: the OS user)')
      .setOptionValue('decision', decision)
      .action(action(quarantineDecide));
  }
}
