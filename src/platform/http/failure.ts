// This module names the ways in which a source or a request gives no usable answer.

import { errorCode } from '../../shared/errors.js';
import type { Unknown } from '../../shared/readings.js';

/** Why an outside system gave no answer. The message is a clause in Smith's own words: "answered HTTP 500". */
export class Unreadable extends Error {
  constructor(
    detail: string,
    readonly why: Unknown['cause'] = 'unreadable',
  ) {
    super(detail);
  }
}

/** Any other error's message can quote an address or a reply, so only its code is kept. */
export function unknownFrom(error: unknown): { status: 'unknown' } & Unknown {
  if (error instanceof Unreadable) return { status: 'unknown', cause: error.why, detail: error.message };
  return { status: 'unknown', cause: 'unreadable', detail: `could not be read (${errorCode(error) ?? 'no code'})` };
}

export const tooLarge = (maxBytes = 10 * 2 ** 20): Unreadable =>
  new Unreadable(`gave more than the limit of ${maxBytes / 2 ** 20} MB`);

// A check that must be denied tells these apart, since a port that refuses, a firewall that drops and a gateway that is
// still thinking prove different things.

export type NoAnswer =
  | 'refused'
  | 'unreachable'
  /** No connection was made in time. */
  | 'silent'
  /** A connection was made, and no answer came in time. */
  | 'unanswered'
  | 'dropped'
  /** The request may never have been put to the service: a bad name, certificate, protocol or proxy. */
  | 'astray';

/** The far end's doing, as opposed to a fault in Smith's settings or on its own host. */
export class NetworkFailure extends Unreadable {
  constructor(
    detail: string,
    readonly how: NoAnswer,
  ) {
    super(detail);
  }
}

/** The proxy answered the request for a tunnel, and not with a tunnel. */
export class TunnelRefusal extends NetworkFailure {
  constructor(readonly status: number) {
    super(`was refused by the proxy (HTTP ${status})`, 'astray');
  }
}

/** No authority that Smith trusts has signed the server's certificate. */
export class Untrusted extends NetworkFailure {
  constructor(code: string) {
    super(`failed the TLS handshake (${code}); no trusted authority signed its certificate, so set ca_file`, 'astray');
  }
}

const TLS_CAUSES: Record<string, string> = {
  ERR_SSL_WRONG_VERSION_NUMBER: 'the port may speak plain HTTP',
  CERT_HAS_EXPIRED: 'its certificate has expired',
  CERT_NOT_YET_VALID: 'its certificate is not valid yet',
  ERR_TLS_CERT_ALTNAME_INVALID: 'its certificate is for another host name',
};
const UNREACHABLE = ['EHOSTUNREACH', 'EHOSTDOWN', 'ENETUNREACH', 'ENETDOWN', 'EPERM', 'EACCES'];
const DROPPED = ['ECONNRESET', 'EPIPE', 'UND_ERR_SOCKET', 'UND_ERR_RES_CONTENT_LENGTH_MISMATCH'];

export const TIMED_OUT = 'did not answer in time';
export const timedOut = (how: 'silent' | 'unanswered'): NetworkFailure => new NetworkFailure(TIMED_OUT, how);
export const unresolved = (): NetworkFailure => new NetworkFailure('has a host name that does not resolve', 'astray');

export function failureFrom(error: unknown, maxBytes?: number): Unreadable {
  if (error instanceof Unreadable) return error;
  const code = errorCode(error) ?? 'no code';
  if (code === 'ETIMEDOUT') return timedOut('silent');
  if (code === 'ECONNREFUSED') return new NetworkFailure(`could not be reached (${code})`, 'refused');
  if (UNREACHABLE.includes(code)) return new NetworkFailure(`could not be reached (${code})`, 'unreachable');
  if (DROPPED.includes(code)) return new NetworkFailure('dropped the connection', 'dropped');
  if (code === 'UND_ERR_RES_EXCEEDED_MAX_SIZE') return tooLarge(maxBytes);
  if (error instanceof Error && error.name === 'HTTPParserError') {
    return new NetworkFailure('did not answer in whole, valid HTTP', 'astray');
  }
  if (code.startsWith('ERR_OSSL')) return new Unreadable(`cannot use cert_file with key_file (${code})`);
  if (/SELF_SIGNED|^UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)|^CERT_UNTRUSTED/.test(code)) return new Untrusted(code);
  if (/CERT|SSL|TLS|SIGNATURE|EPROTO|_CA$/.test(code)) {
    const fix = TLS_CAUSES[code] ?? 'check ca_file, cert_file and key_file';
    return new NetworkFailure(`failed the TLS handshake (${code}); ${fix}`, 'astray');
  }
  return new Unreadable(`could not be asked (${code})`);
}
