// This module makes TCP connections. Node gives up on an address after 250 ms when a name has another, so that a slow
// open port beside a closed one reads as closed. Here every address keeps its chance until the deadline.

import { ADDRCONFIG } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { once, setMaxListeners } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { failureFrom, NetworkFailure, timedOut, unresolved } from './failure.js';

/** How long an address is tried alone before the next one joins it. */
const HEAD_START_MS = 250;

export function deadlineIn(seconds: number): AbortSignal {
  const deadline = AbortSignal.timeout(Math.ceil(seconds * 1000));
  // All the requests of one read listen to it, and Node would print a warning at the eleventh.
  setMaxListeners(0, deadline);
  return deadline;
}

export function addressesOf(host: string, deadline: AbortSignal): Promise<string[]> {
  if (isIP(host)) return Promise.resolve([host]);
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(unresolved());
    if (deadline.aborted) throw timedOut('silent');
    deadline.addEventListener('abort', giveUp);
    void lookup(host, { all: true, hints: ADDRCONFIG })
      .then((found) => resolve([...new Set(found.map(({ address }) => address))]), giveUp)
      .finally(() => deadline.removeEventListener('abort', giveUp));
  });
}

/** A new connection to the first of the host's addresses that takes one. */
export async function openSocket(host: string, port: number, deadline: AbortSignal): Promise<Socket> {
  const addresses = await addressesOf(host, deadline);
  const sockets: Socket[] = [];
  const attempts: Promise<Socket>[] = [];
  let winner: Socket | undefined;
  try {
    for (const address of addresses) {
      if (attempts.length > 0)
        winner = await Promise.race([Promise.any(attempts), sleep(HEAD_START_MS, undefined)]).catch(() => undefined);
      if (winner) return winner;
      // Whoever is using the socket hears of its errors. One that comes between users must not end the process.
      const socket = connect({ host: address, port, noDelay: true }).on('error', () => undefined);
      sockets.push(socket);
      attempts.push(once(socket, 'connect', { signal: deadline }).then(() => socket));
    }
    winner = await Promise.any(attempts);
    return winner;
  } catch (error) {
    if (deadline.aborted) throw timedOut('silent');
    const failures = ((error as AggregateError).errors as unknown[]).map((each) => failureFrom(each));
    throw failures.find((failure) => failure instanceof NetworkFailure) ?? failures[0] ?? unresolved();
  } finally {
    for (const socket of sockets) if (socket !== winner) socket.destroy();
  }
}
