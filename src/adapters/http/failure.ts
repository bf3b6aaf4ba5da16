// This module names the ways in which a request gets no answer. A check that must be denied tells them apart, since a
// port that refuses, a firewall that drops and a gateway that is still thinking prove different things.

import { errorCode } from '../../domain/errors.js';
import { tooLarge, Unreadable } from '../sources/unreadable.js';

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

const UNREACHABLE = ['EHOSTUNREACH', 'EHOSTDOWN', 'ENETUNREACH', 'ENETDOWN', 'EPERM', 'EACCES'];
const DROPPED = ['ECONNRESET', 'EPIPE', 'UND_ERR_SOCKET', 'UND_ERR_RES_CONTENT_LENGTH_MISMATCH'];

export const timedOut = (how: 'silent' | 'unanswered'): NetworkFailure =>
  new NetworkFailure('did not answer in time', how);
export const unresolved = (): NetworkFailure => new NetworkFailure('has a host name that does not resolve', 'astray');

export function failureFrom(error: unknown): Unreadable {
  if (error instanceof Unreadable) return error;
  const code = errorCode(error) ?? 'no code';
  if (code === 'ETIMEDOUT') return timedOut('silent');
  if (code === 'ECONNREFUSED') return new NetworkFailure(`could not be reached (${code})`, 'refused');
  if (UNREACHABLE.includes(code)) return new NetworkFailure(`could not be reached (${code})`, 'unreachable');
  if (DROPPED.includes(code)) return new NetworkFailure('dropped the connection', 'dropped');
  if (code === 'UND_ERR_RES_EXCEEDED_MAX_SIZE') return tooLarge();
  if (error instanceof Error && error.name === 'HTTPParserError') {
    return new NetworkFailure('did not answer in whole, valid HTTP', 'astray');
  }
  if (code.startsWith('ERR_OSSL')) return new Unreadable(`cannot use cert_file with key_file (${code})`);
  if (/CERT|SSL|TLS|SIGNATURE|EPROTO|_CA$/.test(code)) {
    const fix = code.includes('WRONG_VERSION')
      ? 'the port may speak plain HTTP'
      : 'check ca_file, cert_file and key_file';
    return new NetworkFailure(`failed the TLS handshake (${code}); ${fix}`, 'astray');
  }
  return new Unreadable(`could not be asked (${code})`);
}
