// This module signs the request for a run or a game day, where one of its targets asks for that.
import type { Selected } from '../adapters/game-day/select.js';
import { requestStatement, type SignedRequest } from '../domain/approval/signatures.js';
import { dayTerms, definitionsOf } from '../domain/game-day/plan.js';
import { iso } from '../domain/text.js';
import { printProgress } from './output.js';
import { warning } from './render/screen.js';

export const NOT_SIGNED = warning(
  'Nothing is signed, and --key is not used: no target here has "signed_approval: true".',
);

/** With no key at hand the request goes unsigned, so that the worker refuses it and the audit log says so. */
export async function signRequest(
  keyFile: string | undefined,
  id: string,
  { plan, keys }: Selected,
): Promise<SignedRequest | undefined> {
  if (!dayTerms(plan)?.signed) {
    if (keyFile !== undefined) printProgress(NOT_SIGNED);
    return undefined;
  }
  const { signWithOwnKey } = await import('../adapters/signing/own-key.js');
  const at = iso(Date.now());
  const signature = await signWithOwnKey(requestStatement({ id, definitions: definitionsOf(plan) }, at), keyFile, keys);
  return signature === undefined ? undefined : { at, signature };
}
