// This module signs the request for a run or a game day, where one of its targets asks for that.
import { requestStatement, type SignedRequest } from '../approvals/statements.js';
import { dayTerms, definitionsOf } from '../game-days/day.js';
import type { Selected } from '../game-days/select-targets.js';
import { warning } from '../platform/screen.js';
import { iso } from '../shared/text.js';
import type { Say } from './caller.js';

export const NOT_SIGNED = warning(
  'Nothing is signed, and --key is not used: no target here has "signed_approval: true".',
);

/** With no key at hand the request goes unsigned, so that the worker refuses it and the audit log says so. */
export async function signRequest(
  keyFile: string | undefined,
  id: string,
  { plan, keys }: Selected,
  say: Say,
): Promise<SignedRequest | undefined> {
  if (!dayTerms(plan)?.signed) {
    if (keyFile !== undefined) say(NOT_SIGNED);
    return undefined;
  }
  const { signWithOwnKey } = await import('../approvals/signers.js');
  const at = iso(Date.now());
  const signature = await signWithOwnKey(requestStatement({ id, definitions: definitionsOf(plan) }, at), keyFile, keys);
  return signature === undefined ? undefined : { at, signature };
}
