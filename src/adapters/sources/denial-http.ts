// This module is the HTTP check of `must_deny`. At baseline only the expected answer is a denial. Under the fault a
// gateway may also fail closed, but an answer that could be the application's own, such as a 404, shows nothing.

import * as z from 'zod';
import type { Denial, Reference } from '../../domain/readings.js';
import { sha256 } from '../files/digest.js';
import { type Endpoint, hostOf, resolveEndpoint } from '../http/endpoint.js';
import { NetworkFailure, TunnelRefusal } from '../http/failure.js';
import { loadClient, type Reply, send } from '../http/request.js';
import {
  atEveryAddress,
  denialFields,
  denialKind,
  isBarred,
  isSilence,
  judgeNoAnswer,
  type UnderFault,
  unsure,
  waiting,
} from './denial.js';
import {
  bodyMismatch,
  checkHttp,
  expectsContent,
  httpFields,
  isRedirect,
  locationMismatch,
  locationOf,
  requestOf,
  statuses,
} from './direct-http.js';

const USUAL_DENIALS = [401, 403];
/** What gateways answer when their auth service is gone: Envoy 403, nginx and Traefik 500, Caddy 502, HAProxy 503. */
const FAILS_CLOSED = [403, 500, 502, 503, 504];

const schema = z.strictObject({ ...httpFields, ...denialFields, also_denies: statuses }).superRefine(checkHttp);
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
