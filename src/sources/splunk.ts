// This module is the alert source for a Splunk search, each of whose results is read as an alert.

import * as z from 'zod';
import { HttpRefusal, openApi, partialResult } from '../platform/http/api.js';
import { checkEndpointWithUrl, endpointFields } from '../platform/http/endpoint.js';
import { text } from '../platform/yaml/fields.js';
import { timeFrom } from './alert-fields.js';
import { declaredBy } from './notices.js';
import { alertsInEvent, eventFields } from './siem-events.js';
import { alertKind } from './source-kind.js';

/** A one-shot search has no pages, so a reply with this many results may have been cut short. */
const MAX_RESULTS = 10_000;
/** A search that names an index and no more finds whatever was logged there. */
const WHOLE_INDEX = /^(search\s+)?index\s*=\s*\S+$/i;

const replyShape = z.object({
  preview: z.boolean().optional(),
  messages: z.array(z.object({ type: z.string() })).default([]),
  results: z.array(z.record(z.string(), z.unknown())),
});

export const splunk = alertKind({
  schema: z
    .strictObject({
      type: z.literal('splunk'),
      ...endpointFields,
      ...eventFields,
      search: text().describe('The search that finds alerts.'),
    })
    .superRefine(checkEndpointWithUrl),
  shows: 'notices',
  showsDelivery: false,

  async read(spec, { target, home, code }, sinceMs) {
    const api = await openApi(spec, home);
    const form = {
      search: /^(search\s|\|)/i.test(spec.search) ? spec.search : `search ${spec.search}`,
      exec_mode: 'oneshot',
      output_mode: 'json',
      earliest_time: String(Math.floor(sinceMs / 1000)),
      allow_partial_results: 'false',
      count: String(MAX_RESULTS),
      // Splunk extracts only the fields that it is asked for.
      rf: '*',
    };
    const { preview, messages, results } = await api
      .json('/services/search/v2/jobs', replyShape, { form })
      .catch((error: unknown) => {
        const isOlderServer = error instanceof HttpRefusal && error.status === 404;
        if (isOlderServer) return api.json('/services/search/jobs', replyShape, { form });
        throw error;
      });
    const warned = messages.some(({ type }) => !['INFO', 'DEBUG'].includes(type));
    if (preview || warned || results.length >= MAX_RESULTS) throw partialResult();
    const hasQuery = !WHOLE_INDEX.test(spec.search);
    const search = {
      match: spec.match,
      stateField: spec.state_field,
      targetId: target.id,
      code,
      isOfEvents: !target.skips_rule,
      hasQuery,
      declared: declaredBy(spec),
    };
    const alerts = results.flatMap((event) => alertsInEvent(event, search, () => timeFrom(event._time, '_time')));
    return { alerts, skewMs: api.skewMs() };
  },
});
