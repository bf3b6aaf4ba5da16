// This module verifies a root's evidence. Beyond what every reader of it checks, it checks a head that was kept
// elsewhere, and compares the log with git's history.

import { acceptedAsMissing, ancestry, hashesOf } from '../evidence/audit-graph.js';
import type { AuditLine } from '../evidence/audit-lines.js';
import { droppedByCommits, uncommittedLoss } from '../evidence/lost-lines.js';
import { checkSignedRecords } from '../evidence/signed-records.js';
import { trustedRecords } from '../evidence/trust.js';
import { unrecordedRuns } from '../evidence/unrecovered.js';
import { fromRoot, type Root } from '../platform/root.js';
import type { Verification } from '../report/evidence-screens.js';
import { misuse } from '../shared/errors.js';
import { needRoot } from './caller.js';

export interface VerifyOptions {
  /** A head that was kept elsewhere, which must be in the chain. */
  head?: string;
}

/** A head vouches for the lines that it follows. A join made after it excuses the loss of none of them. */
function checkHead(lines: AuditLine[], prefix: string): { at?: string; covers?: number; problem?: string } {
  const anchor = lines.find(({ hash }) => hash.startsWith(prefix));
  if (!anchor) {
    return {
      problem: `No line has the head ${prefix}: the log was rewritten or cut, or this copy is older than that head or on another branch.`,
    };
  }
  const named = ancestry(lines, [anchor.hash]);
  const covered = lines.filter(({ hash }) => named.has(hash));
  const [present, accepted] = [hashesOf(covered), acceptedAsMissing(covered)];
  if ([...named].every((hash) => present.has(hash) || accepted.has(hash))) {
    return { at: anchor.at, covers: covered.length };
  }
  return { at: anchor.at, problem: `Lines that the head ${prefix} vouches for are missing or damaged.` };
}

export function verifyRoot(found: Root | undefined, options: VerifyOptions): Verification {
  const prefix = options.head?.trim().toLowerCase();
  if (prefix !== undefined && !/^[0-9a-f]{12,64}$/.test(prefix)) {
    throw misuse('--head takes a hash as Smith printed it, or at least its first 12 hex digits.');
  }
  const root = needRoot(found);
  const { records, unchained, damage, audit, inFlight } = trustedRecords(root);
  const path = fromRoot(root, root.audit);

  damage.unshift(...uncommittedLoss(root, audit));
  const given = prefix === undefined ? {} : checkHead(audit.lines, prefix);
  if (given.problem) damage.unshift({ path, problem: given.problem });
  const signatures = checkSignedRecords(records);
  damage.push(...signatures.damage);
  return {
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
}
