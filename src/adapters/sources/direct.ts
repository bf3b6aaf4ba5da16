// This module holds the checks that Smith makes of the service itself, as one of its users would: HTTP, TCP or a command.

import * as z from 'zod';
import { duration, integer, matching } from '../config/fields.js';
import { resolveEndpoint } from '../http/endpoint.js';
import { NetworkFailure } from '../http/failure.js';
import { loadClient, send } from '../http/request.js';
import { deadlineIn, openSocket } from '../http/socket.js';
import { commandFields, runCommand } from './command.js';
import {
  bodyMismatch,
  checkHttp,
  httpFields,
  isRedirect,
  locationMismatch,
  requestOf,
  type HttpSpec,
} from './direct-http.js';
import { probeKind, type KnownSample } from './kind.js';
import { Unreadable } from './unreadable.js';

export const TIMEOUT_SECONDS = 2;
/** A check that overruns its timeout by this much was not running all that time. */
const PAUSE_MS = 2000;

export const tcpFields = {
  type: z.literal('tcp'),
  host: matching(/^([\w.-]+|[\da-fA-F]*:[\da-fA-F]*:[\w:.%]*)$/, 'a host name or an IP address, with no port'),
  port: integer({ min: 1, max: 65_535 }),
  timeout_seconds: duration().optional(),
};

const max_latency_ms = integer({ min: 1, max: 86_400_000 }).optional();

interface Limits {
  timeout_seconds?: number;
  max_latency_ms?: number;
}

/** A frozen process wakes to an expired timeout, whatever the service answered meanwhile. */
export function requireAwake(tookMs: number, { timeout_seconds = TIMEOUT_SECONDS }: Limits): void {
  if (tookMs > timeout_seconds * 1000 + PAUSE_MS)
    throw new Unreadable('could not be timed, because Smith itself was paused');
}

/** To its users, a service that fails in any way is down. A fault on Smith's side says nothing about it. */
function complaintOf(error: unknown): string {
  if (error instanceof NetworkFailure) return error.message;
  throw error;
}

/** `check` gives why the service is down, or nothing if it is not. */
async function timed(limits: Limits, check: (seconds: number) => Promise<string | undefined>): Promise<KnownSample> {
  const [sampledAt, startedAt] = [Date.now(), performance.now()];
  const why = await check(limits.timeout_seconds ?? TIMEOUT_SECONDS).catch(complaintOf);
  const latencyMs = Math.round(performance.now() - startedAt);
  requireAwake(latencyMs, limits);
  if (why) return { status: 'down', why, sampledAt, latencyMs };
  if (latencyMs <= (limits.max_latency_ms ?? Infinity)) return { status: 'up', sampledAt, latencyMs };
  return { status: 'degraded', why: `took ${latencyMs} ms, which is over max_latency_ms`, sampledAt, latencyMs };
}

function statusMismatch({ expect_status, expect_location }: HttpSpec, status: number): string | undefined {
  const isUsual = expect_location ? isRedirect(status) : status >= 200 && status < 300;
  if (expect_status?.includes(status) ?? isUsual) return undefined;
  if (isRedirect(status)) return `answered HTTP ${status}, a redirect, which Smith does not follow`;
  return `answered HTTP ${status}${status < 400 ? ', which is not the expected status' : ''}`;
}

export const httpCheck = probeKind({
  schema: z.strictObject({ ...httpFields, max_latency_ms }).superRefine(checkHttp),
  async read(spec, { home }) {
    // Smith's own work is no part of the service's latency.
    const [endpoint] = await Promise.all([resolveEndpoint(spec, home), loadClient()]);
    return timed(spec, async (seconds) => {
      const reply = await send(endpoint, requestOf(spec), deadlineIn(seconds));
      return (
        statusMismatch(spec, reply.status) ?? locationMismatch(spec, reply, endpoint.url) ?? bodyMismatch(spec, reply)
      );
    });
  },
  async warnings(spec, { home }) {
    const deadline = deadlineIn(spec.timeout_seconds ?? TIMEOUT_SECONDS);
    const { headers } = await send(await resolveEndpoint(spec, home), requestOf(spec), deadline);
    return headers.age === undefined
      ? []
      : ['Its answer came from a cache, which can stay up while the service is down. Check a path that is not cached.'];
  },
});

export const tcpCheck = probeKind({
  schema: z.strictObject({ ...tcpFields, max_latency_ms }),
  read: (spec) =>
    timed(spec, async (seconds) => void (await openSocket(spec.host, spec.port, deadlineIn(seconds))).destroy()),
});

export const commandCheck = probeKind({
  schema: z.strictObject({ type: z.literal('command'), ...commandFields, max_latency_ms }),
  read: (spec, { home }) =>
    timed(spec, async (seconds) => {
      const { exit } = await runCommand(spec, home, seconds);
      // These two are how a script says that it could not run a program.
      if (exit === 126 || exit === 127)
        throw new Unreadable(`has a script that could not run a program (exit ${exit})`);
      if (exit === 'timeout') return 'did not answer in time';
      return exit === 0 ? undefined : `has a program that ${exit === 'signal' ? 'was killed' : `exited ${exit}`}`;
    }),
});
