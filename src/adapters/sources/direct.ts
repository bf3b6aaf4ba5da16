import * as z from 'zod';
import { duration, integer, matching, oneOrMore } from '../config/fields.js';
import { resolveEndpoint } from '../http/endpoint.js';
import { send } from '../http/request.js';
import { checkEndpointWithUrl, endpointFields } from '../http/settings.js';
import { NetworkFailure } from '../http/failure.js';
import { deadlineIn, openSocket } from '../http/socket.js';
import { commandFields, runCommand } from './command.js';
import { probeKind, type KnownSample } from './kind.js';
import { Unreadable } from './unreadable.js';

const TIMEOUT_SECONDS = 2;
/** A check that overruns its timeout by this much was not running all that time. */
const PAUSE_MS = 2000;

const httpSchema = z
  .strictObject({
    type: z.literal('http'),
    ...endpointFields,
    expect_status: oneOrMore(integer({ min: 100, max: 599 })).optional(),
  })
  .superRefine(checkEndpointWithUrl);

const tcpSchema = z.strictObject({
  type: z.literal('tcp'),
  host: matching(/^([\w.-]+|[\da-fA-F]*:[\da-fA-F]*:[\w:.%]*)$/, 'a host name or an IP address, with no port'),
  port: integer({ min: 1, max: 65_535 }),
  timeout_seconds: duration().optional(),
});

type HttpSpec = z.output<typeof httpSchema>;

async function timed(spec: { timeout_seconds?: number }, isUp: () => Promise<boolean>): Promise<KnownSample> {
  const sampledAt = Date.now();
  const up = await isUp();
  const latencyMs = Date.now() - sampledAt;
  // A frozen worker wakes to an expired timeout, whatever the service answered meanwhile.
  if (latencyMs > (spec.timeout_seconds ?? TIMEOUT_SECONDS) * 1000 + PAUSE_MS) {
    throw new Unreadable('could not be timed, because Smith itself was paused');
  }
  return { status: up ? 'up' : 'down', sampledAt, latencyMs };
}

async function statusOf(spec: HttpSpec, home: string, statusOnly: boolean): Promise<number> {
  const endpoint = await resolveEndpoint(spec, home);
  const { status } = await send(
    endpoint,
    { needsBody: () => !statusOnly },
    deadlineIn(spec.timeout_seconds ?? TIMEOUT_SECONDS),
  );
  return status;
}

async function accepts({ host, port, timeout_seconds }: z.output<typeof tcpSchema>): Promise<true> {
  (await openSocket(host, port, deadlineIn(timeout_seconds ?? TIMEOUT_SECONDS))).destroy();
  return true;
}

const isExpected = (spec: HttpSpec, code: number): boolean => [spec.expect_status].flat().includes(code);

/** To its users, a service that fails in any way is down. A fault on Smith's side says nothing about it. */
function asDown(error: unknown): false {
  if (error instanceof NetworkFailure) return false;
  throw error;
}

/** A request that never reached the control, for a bad name or certificate, does not show that the control denies. */
function asDenied(error: unknown): true {
  if (error instanceof NetworkFailure && error.how !== 'astray') return true;
  throw error;
}

export const httpCheck = probeKind({
  schema: httpSchema,
  read(spec, { home }) {
    const isRight = (code: number): boolean =>
      spec.expect_status ? isExpected(spec, code) : code >= 200 && code < 300;
    return timed(spec, () => statusOf(spec, home, false).then(isRight, asDown));
  },
});

export const httpDenial = probeKind({
  schema: httpSchema,
  read(spec, { home }) {
    const isDenial = (code: number): boolean => code >= 400 || isExpected(spec, code);
    return timed(spec, () => statusOf(spec, home, true).then(isDenial, asDenied));
  },
});

export const tcpCheck = probeKind({
  schema: tcpSchema,
  read: (spec) => timed(spec, () => accepts(spec).catch(asDown)),
});

export const tcpDenial = probeKind({
  schema: tcpSchema,
  read: (spec) => timed(spec, () => accepts(spec).then(() => false, asDenied)),
});

export const commandCheck = probeKind({
  schema: z.strictObject({ type: z.literal('command'), ...commandFields }),
  read: (spec, { home }) =>
    timed(spec, async () => {
      const { exit } = await runCommand(spec, home, TIMEOUT_SECONDS);
      // These two are how a script says that it could not run a program.
      if (exit === 126 || exit === 127)
        throw new Unreadable(`has a script that could not run a program (exit ${exit})`);
      return exit === 0;
    }),
});
