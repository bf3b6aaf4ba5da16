// This module is `smith quarantine approve`, `reject` and `release`.
import {
  imposeQuarantine,
  liftQuarantine,
  listQuarantines,
  type Quarantine,
} from '../../adapters/clones/quarantine.js';
import { appendAudit } from '../../adapters/evidence/audit-log.js';
import { withLock } from '../../adapters/files/lock.js';
import { localFolder, type Root } from '../../adapters/root/root.js';
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { iso, oneLine } from '../../domain/text.js';
import { type GlobalOptions, osUser, requireRoot } from '../context.js';
import { printResult } from '../output.js';
import { decisionText } from '../render/quarantine.js';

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
  const misuse = (message: string): SmithError => new SmithError(oneLine(message), EXIT.usage);
  if (chosen) throw misuse(`Name the target to ${decision}: ${choices}.`);
  if (all.some(({ target }) => target === named)) {
    throw misuse(`${named} is quarantined already. "smith quarantine release ${named}" ends that.`);
  }
  const what = decision === 'release' ? 'quarantine' : 'proposal';
  throw misuse(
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
