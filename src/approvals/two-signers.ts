// This module holds the two-person rule: it checks a signed request, and then an approval that somebody else signed.
// What was requested is kept in a private file, so that no input or signal can say what a signature is checked against.
import { join } from 'node:path';
import { sha256 } from '../platform/digest.js';
import { createFile, readOwnJson, replaceFile } from '../platform/files.js';
import { localFolder, type Root } from '../platform/root.js';
import { safeMessage } from '../shared/errors.js';
import { identifySigner, readAllowedSigners } from './signers.js';
import { maySignAs, type Signed } from './ssh-keygen.js';
import {
  approvalStatement,
  requestStatement,
  type Signable,
  type Signature,
  type Signatures,
  type SignedRequest,
} from './statements.js';
import { sameName } from './terms.js';

/** A request is good once on this root. Its age is what keeps it from being used again in a clone. */
const REQUEST_MINUTES = 15;

/** One execution of a workflow that asks for a signed approval. */
export interface Asking extends Signable {
  execution: string;
  approvers?: string[];
}

type Kept = Asking & Signatures;

const fileName = (id: string): string => `${sha256(id)}.json`;
const fileOf = (root: Root, id: string): string => join(root.local, 'signatures', fileName(id));
const read = (root: Root, id: string): Kept | undefined => readOwnJson<Kept>(fileOf(root, id));

/** The signatures that have counted for this execution so far. Undefined if it asked for none. */
export function signaturesOf(root: Root, id: string, execution: string): Signatures | undefined {
  const kept = read(root, id);
  return kept?.execution === execution ? { request: kept.request, approval: kept.approval } : undefined;
}

/** A worker without `ssh-keygen`, or with a list that it cannot read, refuses and says why. */
function orWhyNot(check: () => Signature | string): Signature | string {
  try {
    return check();
  } catch (error) {
    return `The worker could not check the signature. ${safeMessage(error)}`;
  }
}

function checkRequest(root: Root, asking: Asking, request?: SignedRequest): Signature | string {
  if (!request) return 'The request must be signed. Start it with "smith run --key FILE", or with a key in your agent.';
  const signed = { statement: requestStatement(asking, request.at), signature: request.signature };
  const signer = identifySigner(signed, root);
  if (typeof signer === 'string') return `The request does not count. ${signer}`;
  if (!(Math.abs(Date.now() - Date.parse(request.at)) <= REQUEST_MINUTES * 60_000))
    return `The request was not signed within ${REQUEST_MINUTES} minutes of now. Check both clocks, and start it again.`;
  return { by: signer.names[0], key: signer.key, ...signed };
}

/** Takes a request in, or says why not. Only a schedule may ask without a signature. */
export function takeRequest(
  root: Root,
  asking: Asking,
  from: SignedRequest | 'schedule' | undefined,
): Signatures | string {
  const request = from === 'schedule' ? null : orWhyNot(() => checkRequest(root, asking, from));
  if (typeof request === 'string') return request;
  const kept: Kept = { ...asking, request, approval: null };
  createFile(join(localFolder(root, 'signatures'), fileName(asking.id)), JSON.stringify(kept));
  return signaturesOf(root, asking.id, asking.execution) ?? 'This request has been used before. Start a new run.';
}

/** Both keys are looked up in today's list, so one that was taken off it counts no longer. */
function checkApproval(root: Root, kept: Kept, signature: string): Signature | string {
  const list = readAllowedSigners(root);
  const signed: Signed = { statement: approvalStatement(kept, kept.execution), signature };
  const approver = identifySigner(signed, root);
  if (typeof approver === 'string') return approver;
  const { request, approvers } = kept;
  if (request) {
    const requester = identifySigner(request, root);
    if (typeof requester === 'string') return `The request counts no longer. ${requester}`;
    const sameness = [
      requester.key === approver.key,
      requester.aliases.some((name) => approver.aliases.some((other) => sameName(name, other))),
      // A pattern can give either key the other's name.
      maySignAs(request.by, signed, list),
      maySignAs(approver.names[0], request, list),
    ];
    if (sameness.includes(true)) return `Whoever requested a run cannot approve it, and this key is ${request.by}'s.`;
  }
  const by = approver.names.find((name) => approvers?.some((allowed) => sameName(allowed, name)) ?? true);
  return by === undefined
    ? `This key is ${approver.names[0]}'s, and an approval must be signed by one of: ${approvers?.join(', ')}.`
    : { by, key: approver.key, ...signed };
}

/** Keeps an approval that counts, or says why it does not. */
export function takeApproval(root: Root, id: string, signature: string): Signature | string {
  const kept = read(root, id);
  if (!kept) return 'The worker has no signed request to check this against. Do all workers share one root?';
  const approval = orWhyNot(() => checkApproval(root, kept, signature));
  if (typeof approval !== 'string') replaceFile(fileOf(root, id), JSON.stringify({ ...kept, approval }));
  return approval;
}

/** Why an approval that counted when it was given does not count now. */
export function lapseOf(root: Root, id: string): string | undefined {
  const kept = read(root, id);
  if (!kept?.approval) return 'The worker has no signed approval for it.';
  const { signature } = kept.approval;
  const approval = orWhyNot(() => checkApproval(root, kept, signature));
  return typeof approval === 'string' ? approval : undefined;
}
