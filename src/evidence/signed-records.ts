// This module checks the signatures that records keep, for `smith verify`.
// A signature holds its own public key, so a key that has left `allowed_signers` still checks.
import { signingKey } from '../approvals/ssh-keygen.js';
import { type Signature, signatureProblems } from '../approvals/statements.js';
import type { Damage } from './audit-lines.js';
import { hasTimeline } from './record.js';
import type { RecordFile } from './records.js';

export interface SignedRecords {
  /** How many records have signatures, all of them sound. */
  signed: number;
  damage: Damage[];
}

export function checkSignedRecords(files: Pick<RecordFile, 'path' | 'record'>[]): SignedRecords {
  // Every run of a game day keeps the same two signatures.
  const keys = new Map<string, string | undefined>();
  function isSound(signed: Signature): boolean {
    const both = `${signed.signature} ${signed.statement}`;
    if (!keys.has(both)) keys.set(both, signingKey(signed));
    return keys.get(both) === signed.key;
  }

  const result: SignedRecords = { signed: 0, damage: [] };
  for (const { path, record } of files) {
    if (!hasTimeline(record) || !record.signatures) continue;
    const problems = signatureProblems({ ...record, signatures: record.signatures });
    for (const part of ['request', 'approval'] as const) {
      const signed = record.signatures[part];
      if (signed && !isSound(signed)) problems.push(`The ${part}'s signature was not made by the key it names.`);
    }
    if (problems.length > 0) result.damage.push({ path, problem: problems.join(' ') });
    else result.signed++;
  }
  return result;
}
