// This module holds the checks of `must_deny`, by HTTP, TCP or a command. A denial must be seen, so anything that is
// merely not a success is `unknown`.

import { setMaxListeners } from 'node:events';
import * as z from 'zod';
import { sha256 } from '../platform/digest.js';
import { type Endpoint, hostOf, resolveEndpoint } from '../platform/http/endpoint.js';
import { NetworkFailure, type NoAnswer, TunnelRefusal, unknownFrom } from '../platform/http/failure.js';
import { loadClient, type Reply, send } from '../platform/http/send.js';
import { addressesOf, deadlineIn, openSocket } from '../platform/http/socket.js';
import { flag, text } from '../platform/yaml/fields.js';
import type { Denial, Reference } from '../shared/readings.js';
import type { SourceSpec } from '../shared/target.js';
import { commandFields, runCommand } from './command.js';
import {
  bodyMismatch,
  checkHttp,
  expectsContent,
  httpFields,
  isRedirect,
  locationMismatch,
  locationOf,
  requestOf,
  requireAwake,
  statuses,
  tcpFields,
  TIMEOUT_SECONDS,
} from './direct.js';
import type { Context, KindSchema } from './source-kind.js';

const denialFields = {
  name: text({ max: 60 }).optional().describe('Shown in place of the type.'),
  silence_denies: flag()
    .optional()
    .describe('Whether a timeout, no route or a dropped connection is a denial. Default: false.'),
};

/** A request that is sent under the fault, as opposed to one at baseline. */
export interface UnderFault {
  baseline: Reference;
  giveUp: AbortSignal;
}

export interface DenialKind<Spec = SourceSpec> {
  schema: KindSchema<Spec>;
  /** How many requests may wait for an answer at once. */
  mostWaiting: number;
  /** It may throw `Unreadable`. */
  read(spec: Spec, context: Context, fault?: UnderFault): Promise<Denial>;
}

const denialKind = <Spec>(kind: DenialKind<Spec>): DenialKind<Spec> => kind;

export const unsure = (detail: string): Denial => ({ status: 'unknown', cause: 'unreadable', detail });

interface Patience {
  timeout_seconds?: number;
  silence_denies?: boolean;
}

const isSilence = (how: unknown): boolean => how === 'silent' || how === 'unanswered';

/** Runs `attempt` with the signal that ends its wait: the timeout where silence can be judged, or else `giveUp`. */
async function waiting(
  spec: Patience,
  fault: UnderFault | undefined,
  isSilenceJudged: boolean,
  attempt: (signal: AbortSignal) => Promise<Denial>,
): Promise<Denial> {
  const timeout = new AbortController();
  const isTimed = !fault || isSilenceJudged;
  const timer = isTimed
    ? setTimeout(() => timeout.abort(), (spec.timeout_seconds ?? TIMEOUT_SECONDS) * 1000)
    : undefined;
  const signal = AbortSignal.any([timeout.signal, ...(fault ? [fault.giveUp] : [])]);
  setMaxListeners(0, signal);
  const startedAt = performance.now();
  const denial = await attempt(signal).catch(unknownFrom);
  clearTimeout(timer);
  if (denial.status === 'through' || !signal.aborted) return denial;
  if (!timeout.signal.aborted)
    return unsure('got no answer while the fault lasted; if that is how it denies, set silence_denies: true');
  requireAwake(performance.now() - startedAt, spec);
  return denial;
}

const NO_ANSWERS: Record<Exclude<NoAnswer, 'astray'>, string> = {
  refused: 'connection refused',
  unreachable: 'no route',
  silent: 'no connection',
  unanswered: 'no answer',
  dropped: 'connection dropped',
};

/** Whether `how` is a way of being kept from connecting at all. */
export const isBarred = (how: unknown): boolean => how === 'refused' || how === 'unreachable' || how === 'silent';

/** What it proves that a request got no answer. `before` is how it was denied at baseline, if this is under the fault. */
function judgeNoAnswer({ how, message }: NetworkFailure, spec: Patience, before: unknown): Denial {
  if (how === 'astray') return unsure(message);
  const answer = NO_ANSWERS[how];
  const denied: Denial = { status: 'denied', answer, reference: { how } };
  if (before === undefined || before === how) return denied;
  // A host that refuses, accepts or drops has been reached, which the firewall used to prevent.
  const cameFurther = isBarred(before) && (!isBarred(how) || (how === 'refused' && before !== 'refused'));
  if (cameFurther) return unsure(`got further than at baseline (${answer}), so whatever barred it may have opened`);
  if (how === 'refused' || spec.silence_denies || (how === 'unreachable' && isBarred(before))) return denied;
  return unsure(`got no denial (${answer}); if that is how the control denies, set silence_denies: true`);
}

const keyOf = (address: string): string => `barred_${sha256(address).slice(0, 12)}`;

/**
 * Asks each address of a host, since one that is shut says nothing of the others. `ask` gets the baseline of that
 * address.
 */
async function atEveryAddress(
  host: string,
  spec: Patience,
  fault: UnderFault | undefined,
  ask: (address: string, fault: UnderFault | undefined) => Promise<Denial>,
): Promise<Denial> {
  const addresses = await addressesOf(host, deadlineIn(spec.timeout_seconds ?? TIMEOUT_SECONDS));
  const answers = addresses.map(async (address) => {
    const how = fault?.baseline[keyOf(address)];
    return { address, denial: await ask(address, fault && how ? { ...fault, baseline: { how } } : fault) };
  });
  // One that got through must not wait for another that is silent.
  const through = new Promise<Denial>((resolve) => {
    for (const answer of answers)
      answer.then(
        ({ denial }) => denial.status === 'through' && resolve(denial),
        () => undefined,
      );
  });
  return Promise.race([through, Promise.all(answers).then(together)]);
}

function together(answers: { address: string; denial: Denial }[]): Denial {
  const worst = ['through', 'unknown'].flatMap((status) => answers.filter(({ denial }) => denial.status === status))[0];
  if (worst) return worst.denial;
  const denials = answers.flatMap(({ address, denial }) =>
    denial.status === 'denied' ? { address, denial, how: denial.reference?.how } : [],
  );
  const main = denials.find(({ how }) => !isBarred(how)) ?? denials[0];
  if (!main) return unsure('has a host name with no address');
  // Such as the IPv6 address of a host that listens only on IPv4.
  const others = denials.flatMap(({ address, how }) =>
    how && how !== main.how && isBarred(how) ? [[keyOf(address), how] as const] : [],
  );
  return { ...main.denial, reference: { ...main.denial.reference, ...Object.fromEntries(others) } };
}

// By HTTP, only the expected answer is a denial at baseline. Under the fault a gateway may also fail closed, but an
// answer that could be the application's own, such as a 404, shows nothing.

const USUAL_DENIALS = [401, 403];
/** What gateways answer when their auth service is gone: Envoy 403, nginx and Traefik 500, Caddy 502, HAProxy 503. */
const FAILS_CLOSED = [403, 500, 502, 503, 504];

const schema = z
  .strictObject({
    ...httpFields,
    ...denialFields,
    also_denies: statuses.describe('What the control answers when it fails closed. Default: 403, 500, 502, 503, 504.'),
  })
  .superRefine(checkHttp);
type Spec = z.output<typeof schema>;

const isSuccess = (status: number): boolean => status < 300 || status === 304;
const isExpected = (spec: Spec, status: number): boolean =>
  spec.expect_status?.includes(status) ?? (spec.expect_location ? isRedirect(status) : USUAL_DENIALS.includes(status));

const through = (answer: string): Denial => ({ status: 'through', answer });
const denied = (answer: string, reference: Reference): Denial => ({ status: 'denied', answer, reference });

/** The values in a login page's query are new each time, so only their names are kept. */
const placeOf = ({ origin, pathname, searchParams }: URL): Reference => ({
  place: sha256(origin + pathname),
  parameters: sha256([...searchParams.keys()].sort().join('&')),
});

function judgeRedirect(spec: Spec, reply: Reply, from: URL, baseline: Reference | undefined): Denial {
  const answer = `HTTP ${reply.status}`;
  const location = locationOf(reply, from);
  if (!location) return unsure(`answered ${answer} with no place to go to`);
  const place = placeOf(location);
  const mismatch = locationMismatch(spec, reply, from);
  if (!baseline) {
    if (mismatch) return unsure(mismatch);
    // Such a redirect is given to everyone, before any control is asked.
    if (
      !spec.expect_location &&
      location.pathname.replace(/\/$/, '') === from.pathname.replace(/\/$/, '') &&
      location.search === from.search
    ) {
      return unsure(`answered ${answer} to the same path, as for https or a final slash; give the final address`);
    }
    return denied(answer, { how: 'answered', ...place });
  }
  if (!spec.expect_location && !baseline.place && isExpected(spec, reply.status)) {
    return unsure(`answered ${answer}, which it did not at baseline; say where a denial leads in expect_location`);
  }
  if (spec.expect_location ? mismatch : place.place !== baseline.place) return through(`${answer} to another place`);
  if (spec.expect_location || place.parameters === baseline.parameters) return denied(answer, { how: 'answered' });
  return unsure(`answered ${answer} with another query than at baseline; say which redirects deny in expect_location`);
}

function judgeReply(spec: Spec, reply: Reply, { url, proxy }: Endpoint, baseline: Reference | undefined): Denial {
  const { status } = reply;
  const answer = `HTTP ${status}`;
  if (baseline?.how === 'proxy') return through(`${answer}, past the proxy`);
  if (isSuccess(status) && !(isExpected(spec, status) && expectsContent(spec) && !bodyMismatch(spec, reply)))
    return through(answer);
  if (isBarred(baseline?.how)) return unsure(`answered ${answer}, where at baseline it could not even connect`);
  if (Number(reply.headers.age) > 0) return unsure(`answered ${answer} from a cache, so the control was not asked`);
  if (isRedirect(status) && (baseline || isExpected(spec, status))) return judgeRedirect(spec, reply, url, baseline);
  if (isExpected(spec, status)) {
    const mismatch = bodyMismatch(spec, reply);
    return mismatch ? unsure(mismatch) : denied(answer, { how: 'answered', status });
  }
  if (!baseline)
    return unsure(
      `answered ${answer}, and not ${expected(spec)}; check the address, or set expect_status to the control's denial`,
    );
  // In plain HTTP, a proxy's own errors look like those of the gateway.
  const failsClosed = spec.also_denies ?? (proxy && url.protocol === 'http:' ? [] : FAILS_CLOSED);
  if (failsClosed.includes(status)) return denied(answer, { how: 'answered' });
  return unsure(`answered ${answer}, which may not be the control's doing; if it is, list it in also_denies`);
}

const expected = (spec: Spec): string =>
  spec.expect_location && !spec.expect_status ? 'a redirect' : (spec.expect_status ?? USUAL_DENIALS).join(' or ');

const expectsAnswer = (spec: Spec): boolean =>
  Boolean(spec.expect_status ?? spec.expect_location) || expectsContent(spec);
const unseen = (spec: Spec, answer: string): Denial =>
  unsure(`never gave ${expected(spec)} (${answer}), so its denial was not seen; check the address`);

function judgeFailure(spec: Spec, error: unknown, { proxy }: Endpoint, baseline: Reference | undefined): Denial {
  // The proxy may itself be the control.
  if (error instanceof TunnelRefusal && (baseline?.how ?? 'proxy') === 'proxy') {
    const counts = [...(spec.expect_status ?? []), ...((baseline && spec.also_denies) ?? [])].includes(error.status);
    if (counts) return denied(`HTTP ${error.status} from the proxy`, { how: 'proxy' });
    return unsure(`${error.message}; if that is the denial, list it in ${baseline ? 'also_denies' : 'expect_status'}`);
  }
  if (!(error instanceof NetworkFailure)) throw error;
  if (proxy && error.how !== 'astray') return unsure(`${error.message}, which may be the proxy's doing`);
  const denial = judgeNoAnswer(error, spec, baseline?.how);
  const isUnseen = !baseline && expectsAnswer(spec) && denial.status === 'denied' && !isBarred(error.how);
  return isUnseen ? unseen(spec, denial.answer) : denial;
}

export const httpDenial = denialKind({
  schema,
  mostWaiting: 1000,
  async read(written, { home }, fault) {
    // A 401 where the gateway used to give 403 may be the application's, so the baseline stands in for expect_status.
    const seen = fault?.baseline.status;
    const spec = typeof seen === 'number' ? { ...written, expect_status: written.expect_status ?? [seen] } : written;
    const [endpoint] = await Promise.all([resolveEndpoint(spec, home), loadClient()]);
    const needsBody = (status: number): boolean => isExpected(spec, status) && expectsContent(spec);
    const ask = (address: string | undefined, under: UnderFault | undefined): Promise<Denial> =>
      waiting(
        spec,
        under,
        !endpoint.proxy && (spec.silence_denies === true || isSilence(under?.baseline.how)),
        (signal) =>
          send(endpoint, { ...requestOf(spec), address, needsBody }, signal).then(
            (reply) => judgeReply(spec, reply, endpoint, under?.baseline),
            (error: unknown) => judgeFailure(spec, error, endpoint, under?.baseline),
          ),
      );
    if (endpoint.proxy) return ask(undefined, fault);
    const denial = await atEveryAddress(hostOf(endpoint.url), spec, fault, ask);
    // One address may take no connection, but where an answer is expected some address must give it.
    const isUnseen = !fault && expectsAnswer(spec) && denial.status === 'denied' && isBarred(denial.reference?.how);
    return isUnseen ? unseen(spec, denial.answer) : denial;
  },
});

export const tcpDenial = denialKind({
  schema: z.strictObject({ ...tcpFields, ...denialFields }),
  mostWaiting: 1000,
  read: (spec, _, fault) =>
    atEveryAddress(spec.host, spec, fault, (address, under) =>
      waiting(spec, under, spec.silence_denies === true || isSilence(under?.baseline.how), async (signal) => {
        try {
          (await openSocket(address, spec.port, signal)).destroy();
          return { status: 'through', answer: 'connection accepted' };
        } catch (error) {
          if (error instanceof NetworkFailure) return judgeNoAnswer(error, spec, under?.baseline.how);
          throw error;
        }
      }),
    ),
});

export const commandDenial = denialKind({
  schema: z.strictObject({ type: z.literal('command'), ...commandFields, ...denialFields }),
  mostWaiting: 64,
  read: (spec, context, fault) =>
    waiting(spec, fault, spec.silence_denies === true, async (signal) => {
      // A script whose address is empty fails to connect, and would call that a denial.
      const unset = spec.env?.find((name) => !process.env[name]);
      if (unset) return unsure(`needs the variable ${unset}, which is not set`);
      const { exit } = await runCommand(spec, context, signal);
      if (exit === 0) return { status: 'denied', answer: 'exit 0', reference: { how: 'answered' } };
      if (exit === 1) return { status: 'through', answer: 'exit 1' };
      if (exit === 'timeout')
        return fault ? { status: 'denied', answer: 'no answer' } : unsure('did not answer in time');
      const ending = exit === 'signal' ? 'was killed' : `exited ${exit}`;
      return unsure(`has a program that ${ending}; it must exit 0 for denied, or 1 for through`);
    }),
});
