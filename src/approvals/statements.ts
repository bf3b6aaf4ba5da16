// This module defines the statements that people sign, and says whether a record's signatures are about that record. A
// statement names everything that it is good for, so that no signature can be used a second time.

import type { RunRecord } from '../evidence/record.js';
import { isFields } from '../shared/json.js';

export interface Definition {
  target: string;
  definition_hash: string;
}

/** A run, or a game day, and the definitions that it may inject. */
export interface Signable {
  id: string;
  definitions: Definition[];
}

/** What a requester sends along with a workflow's input. */
export interface SignedRequest {
  /** When it was signed, in ISO 8601. */
  at: string;
  signature: string;
}

/** A signature that a worker has checked. */
export interface Signature {
  /** The signer's name in `allowed_signers`. */
  by: string;
  /** The key's fingerprint. */
  key: string;
  statement: string;
  /** An SSH signature in base64, without its first and last lines. */
  signature: string;
}

/** A scheduled run has no `request`, and a run that ended before its approval has no `approval`. */
export interface Signatures {
  request: Signature | null;
  approval: Signature | null;
}

/** Far above the signature of a 16,384-bit RSA certificate. */
const MAX_SIGNATURE_LENGTH = 20_000;

const statement = (decision: string, { id, definitions }: Signable, once: object): string =>
  JSON.stringify({
    smith: 1,
    decision,
    id,
    ...once,
    definitions: definitions.map(({ target, definition_hash }) => ({ target, definition_hash })),
  });

export const requestStatement = (signable: Signable, at: string): string => statement('request', signable, { at });

/** Temporal picks `execution` at random, so a later workflow of the same id needs a new approval. */
export const approvalStatement = (signable: Signable, execution: string): string =>
  statement('approve', signable, { execution });

/** The base64 of a signature, as `ssh-keygen` wrote it or on one line. Undefined if it is neither. */
export function parseSignature(text: unknown): string | undefined {
  if (typeof text !== 'string' || text.length > MAX_SIGNATURE_LENGTH) return undefined;
  const body = text.replace(/-----(BEGIN|END) SSH SIGNATURE-----|\s/g, '');
  return /^[A-Za-z0-9+/]+={0,2}$/.test(body) ? body : undefined;
}

export function parseSignedRequest(input: unknown): SignedRequest | undefined {
  if (!isFields(input) || typeof input.at !== 'string' || input.at.length > 30) return undefined;
  const signature = parseSignature(input.signature);
  return signature === undefined ? undefined : { at: input.at, signature };
}

export interface SignedRun extends Definition {
  run_id: string;
  game_day?: string;
  requested_by: string;
  approved_by: string | null;
  restore_confirmed: boolean | null;
  signatures: Signatures;
}

/** The runs of a game day are named after it, so that its signatures fit no other run. */
export const runIdInDay = (dayId: string, target: string): string => `${dayId}-${target}`;

function covers({ statement: text }: Signature, decision: string, run: SignedRun): boolean {
  try {
    const signed = JSON.parse(text) as Signable & { decision: string };
    return (
      signed.decision === decision &&
      signed.id === (run.game_day ?? run.run_id) &&
      (run.game_day === undefined || run.run_id === runIdInDay(run.game_day, run.target)) &&
      signed.definitions.some((it) => it.target === run.target && it.definition_hash === run.definition_hash)
    );
  } catch {
    return false;
  }
}

/** One sentence for each way in which a record says more than its signatures do. */
export function signatureProblems(run: SignedRun): string[] {
  const { request, approval } = run.signatures;
  const wasInjected = run.restore_confirmed !== null;
  return [
    request && !covers(request, 'request', run) && "The request's signature is for another run or definition.",
    approval && !covers(approval, 'approve', run) && "The approval's signature is for another run or definition.",
    (request?.by ?? 'schedule') !== run.requested_by && 'The requester it names did not sign the request.',
    (approval?.by ?? null) !== run.approved_by && 'The approver it names did not sign the approval.',
    !approval && wasInjected && 'It injected with no signed approval.',
    request &&
      approval &&
      (request.key === approval.key || request.by === approval.by) &&
      'One person signed both the request and the approval.',
  ].filter((problem) => typeof problem === 'string');
}

const standing = (signed: Signature | null | undefined): string => (signed ? `signed, ${signed.key}` : 'claimed');

export function peopleWords({ requested_by, approved_by, signatures, game_day }: RunRecord): string[] {
  return [
    // Of signed runs, only one that a worker found to be scheduled has no signed request.
    signatures?.request === null
      ? 'requested by its schedule'
      : `requested by ${requested_by} (${standing(signatures?.request)})`,
    ...(approved_by ? [`approved by ${approved_by} (${standing(signatures?.approval)})`] : []),
    ...(game_day ? [`part of ${game_day}`] : []),
  ];
}
