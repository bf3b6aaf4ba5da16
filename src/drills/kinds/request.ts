// This module is the drill that sends HTTP requests of the user's own wording, such as logins to a canary account.

import { unescape } from 'node:querystring';
import * as z from 'zod';
import { isSecretsManager } from '../../faults/hard-deny.js';
import { HttpRefusal } from '../../platform/http/api.js';
import { resolveEndpoint } from '../../platform/http/endpoint.js';
import { type Request, send } from '../../platform/http/send.js';
import { deadlineIn } from '../../platform/http/socket.js';
import { SmithError } from '../../shared/errors.js';
import { checkRequest, requestFields, requestOf } from '../../sources/direct.js';
import { drillKind } from '../drill-kind.js';
import { CODE_SLOT, paceFields, sendEach, sendSeconds, spreadSeconds, timeoutOf, withCode } from '../events.js';

/** It travels to the process that sends in one variable, which Linux limits to 128 kB. */
const MAX_BODY_BYTES = 32_000;

const schema = z
  .strictObject({ type: z.literal('request'), ...requestFields, ...paceFields })
  .superRefine((spec, context) => {
    // A header with the code in it is made up for the run, and so is no credential.
    const headers = Object.entries(spec.headers ?? {}).filter(([, value]) => !value.includes(CODE_SLOT));
    checkRequest({ ...spec, headers: Object.fromEntries(headers) }, context);
    if (Buffer.byteLength(JSON.stringify(spec.body ?? '')) > MAX_BODY_BYTES)
      context.addIssue({ code: 'custom', path: ['body'], message: `must be under ${MAX_BODY_BYTES / 1000} kB` });
  });

type Spec = z.output<typeof schema>;

/** The path of a login can well speak of a password, and the query is the event's own wording. */
function namesIn({ hostname, pathname }: URL): string[] {
  return [
    hostname,
    ...unescape(pathname)
      .replace(/(?<!1|one)passw(or)?d(?!.?(manage|store|safe))/gi, '/')
      .split('/'),
  ];
}

function requestWith(code: string, spec: Spec): Request {
  const { method, body, headers = {} } = requestOf(spec);
  const filled = Object.entries(headers).map(([name, value]) => [name, withCode(value, code)] as const);
  return { method, body: body && withCode(body, code), headers: Object.fromEntries(filled), needsBody: () => false };
}

export const requestDrill = drillKind<Spec, null>({
  schema,
  skipsRule: false,
  carriesCode: ({ url, body, headers }) => JSON.stringify([url, body, headers]).includes(CODE_SLOT),
  sendSeconds,
  spreadSeconds,
  names: ({ url, headers = {} }) => ({
    url: url ? namesIn(new URL(url)) : [],
    headers: Object.entries(headers).flatMap(([name, value]) => (/^host$/i.test(name) ? value : [])),
  }),

  /** Any request would be an event, so the server is not asked. */
  async plan(spec, { home }) {
    const { url } = await resolveEndpoint(spec, home);
    if (namesIn(url).some(isSecretsManager))
      throw new SmithError('The address names a secrets manager, and those are never targets. No setting lifts this.');
    if (spec.url_env && process.env[spec.url_env]?.includes(CODE_SLOT))
      throw new SmithError(`${CODE_SLOT} is not filled in within a variable. Put it in url, body or headers.`);
    return { notes: null };
  },

  async send(spec, { home, code }) {
    const endpoint = await resolveEndpoint({ ...spec, url: spec.url && withCode(spec.url, code) }, home);
    await sendEach(spec, async () => {
      const { status } = await send(endpoint, requestWith(code, spec), deadlineIn(timeoutOf(spec)));
      // Any answer shows that it was sent, except a proxy's own.
      if (endpoint.proxy && [407, 502, 503, 504].includes(status)) throw new HttpRefusal(status);
    });
  },
});
