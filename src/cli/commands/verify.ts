import { trustedRecords } from '../../adapters/evidence/trust.js';
import { fromRoot } from '../../adapters/root/root.js';
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { unrecordedRuns } from '../../domain/evidence/unrecorded.js';
import { type GlobalOptions, requireRoot } from '../context.js';
import { printResult } from '../output.js';
import { renderVerification, type Verification } from '../render/evidence.js';

interface VerifyOptions extends GlobalOptions {
  head?: string;
}

export default function verify(options: VerifyOptions): ExitCode {
  const wanted = options.head?.trim().toLowerCase();
  if (wanted !== undefined && !/^[0-9a-f]{12,64}$/.test(wanted)) {
    throw new SmithError('--head takes a hash as Smith printed it, or at least its first 12 hex digits.', EXIT.usage);
  }
  const root = requireRoot(options);
  const { records, unchained, damage, audit, inFlight } = trustedRecords(root);

  const anchor = wanted === undefined ? undefined : audit.lines.find(({ hash }) => hash.startsWith(wanted));
  if (wanted !== undefined && !anchor) {
    const problem = `No line has the head ${wanted}: the log was rewritten or cut, or this copy is older than that head.`;
    damage.unshift({ path: fromRoot(root, root.audit), problem });
  }
  const result: Verification = {
    ok: damage.length === 0,
    head: audit.head,
    given_head_at: anchor?.at ?? null,
    audit_lines: audit.lines.length,
    records: records.length,
    unchained,
    unrecorded: unrecordedRuns(audit.lines, inFlight),
    damage,
  };
  printResult(options, result, () => renderVerification(result));
  return result.ok ? EXIT.ok : EXIT.fail;
}
