// This module is `smith verify`. Beyond what every reader of the evidence checks, it checks a head that was kept
// elsewhere, and compares the log with git's history.

import { droppedByCommits, uncommittedLoss } from '../../adapters/evidence/dropped.js';
import { trustedRecords } from '../../adapters/evidence/trust.js';
import { fromRoot } from '../../adapters/root/root.js';
import { checkSignedRecords } from '../../adapters/signing/signed-records.js';
import type { AuditLine } from '../../domain/audit.js';
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { acceptedAsMissing, ancestry, hashesOf } from '../../domain/evidence/audit-graph.js';
import { unrecordedRuns } from '../../domain/evidence/unrecorded.js';
import { plural } from '../../domain/text.js';
import { type GlobalOptions, requireRoot } from '../context.js';
import { printResult } from '../output.js';
import { renderVerification, type Verification } from '../render/verify.js';

interface VerifyOptions extends GlobalOptions {
  head?: string;
}

/** A head vouches for the lines that it follows. A join made after it excuses the loss of none of them. */
function checkHead(lines: AuditLine[], wanted: string): { at?: string; covers?: number; problem?: string } {
  const anchor = lines.find(({ hash }) => hash.startsWith(wanted));
  if (!anchor) {
    return {
      problem: `No line has the head ${wanted}: the log was rewritten or cut, or this copy is older than that head or on another branch.`,
    };
  }
  const named = ancestry(lines, [anchor.hash]);
  const covered = lines.filter(({ hash }) => named.has(hash));
  const [present, accepted] = [hashesOf(covered), acceptedAsMissing(covered)];
  if ([...named].every((hash) => present.has(hash) || accepted.has(hash))) {
    return { at: anchor.at, covers: covered.length };
  }
  return { at: anchor.at, problem: `Lines that the head ${wanted} vouches for are missing or damaged.` };
}

export default function verify(options: VerifyOptions): ExitCode {
  const wanted = options.head?.trim().toLowerCase();
  if (wanted !== undefined && !/^[0-9a-f]{12,64}$/.test(wanted)) {
    throw new SmithError('--head takes a hash as Smith printed it, or at least its first 12 hex digits.', EXIT.usage);
  }
  const root = requireRoot(options);
  const { records, unchained, damage, audit, inFlight } = trustedRecords(root);
  const path = fromRoot(root, root.audit);

  const lost = audit.damage.length === 0 ? uncommittedLoss(root, audit.lines) : 0;
  if (lost > 0) {
    const problem = `The log lacks ${plural(lost, 'line')} of the last commit, which "smith merge" brings back.`;
    damage.unshift({ path, problem });
  }
  const given = wanted === undefined ? {} : checkHead(audit.lines, wanted);
  if (given.problem) damage.unshift({ path, problem: given.problem });
  const signatures = checkSignedRecords(records);
  damage.push(...signatures.damage);
  const result: Verification = {
    ok: damage.length === 0,
    head: audit.head,
    given_head_at: given.at ?? null,
    given_head_covers: given.covers ?? null,
    audit_lines: audit.lines.length,
    records: records.length,
    unchained,
    signed_records: signatures.signed,
    unrecorded: unrecordedRuns(audit.lines, inFlight),
    joins: audit.joins,
    elsewhere: audit.elsewhere.map(({ ref, lines }) => ({ ref, lines: lines.length })),
    dropped: droppedByCommits(root, audit.lines),
    damage,
  };
  printResult(options, result, () => renderVerification(result));
  return result.ok ? EXIT.ok : EXIT.fail;
}
