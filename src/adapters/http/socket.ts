import { connect, isIP, type Socket } from 'node:net';
import { errorCode } from '../../domain/errors.js';
import { Unreadable } from '../sources/unreadable.js';

/** The far end's doing, as opposed to a fault in Smith's settings or on its own host. */
export class NetworkFailure extends Unreadable {
  constructor(
    detail: string,
    /** Whether the request was turned away or left unanswered. If not, it may never have been put to the service. */
    readonly rebuffed: boolean,
  ) {
    super(detail);
  }
}

const REFUSALS = ['ECONNREFUSED', 'EHOSTUNREACH', 'EHOSTDOWN', 'ENETUNREACH', 'ENETDOWN', 'EPERM', 'EACCES'];

export function failureFrom(error: unknown): Unreadable {
  if (error instanceof Unreadable) return error;
  const code = errorCode(error) ?? 'no code';
  if (code === 'ABORT_ERR' || code === 'ETIMEDOUT') return timedOut();
  if (REFUSALS.includes(code)) return new NetworkFailure(`could not be reached (${code})`, true);
  if (code === 'ECONNRESET' || code === 'EPIPE') return new NetworkFailure('dropped the connection', true);
  if (code === 'ENOTFOUND' || code.startsWith('EAI_')) return unresolved();
  if (code.startsWith('HPE_')) return new NetworkFailure('did not answer in HTTP', false);
  if (code.startsWith('ERR_OSSL')) return new Unreadable(`cannot use cert_file with key_file (${code})`);
  if (/CERT|SSL|TLS|SIGNATURE|EPROTO|_CA$/.test(code)) {
    return new NetworkFailure(`failed the TLS handshake (${code}); check ca_file, cert_file and key_file`, false);
  }
  return new Unreadable(`could not be asked (${code})`);
}

export const timedOut = (): NetworkFailure => new NetworkFailure('did not answer in time', true);
const unresolved = (): NetworkFailure => new NetworkFailure('has a host name that does not resolve', false);

/** A new connection, which `deadline` ends whatever has been built on it by then. */
export function openSocket(host: string, port: number, deadline: AbortSignal): Promise<Socket> {
  return new Promise((resolve, reject) => {
    if (deadline.aborted) throw timedOut();
    let resolved = isIP(host) !== 0;
    const socket = connect({ host, port, noDelay: true });
    const giveUp = (): void => void socket.destroy(resolved ? timedOut() : unresolved());
    deadline.addEventListener('abort', giveUp);
    socket
      .once('lookup', (error) => (resolved = !error))
      .once('connect', () => resolve(socket))
      .once('close', () => deadline.removeEventListener('abort', giveUp))
      .on('error', (error) => reject(failureFrom(error)));
  });
}

export const deadlineIn = (seconds: number): AbortSignal => AbortSignal.timeout(Math.ceil(seconds * 1000));
