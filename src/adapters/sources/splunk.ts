import * as z from 'zod';
import { text } from '../config/fields.js';
import { HttpRefusal, openApi } from '../http/api.js';
import { checkEndpointWithUrl, endpointFields } from '../http/settings.js';
import { eventFields, isForTarget, stateOfEvent } from './events.js';
import { alertKind } from './kind.js';
import { partialResult } from './paging.js';
import { timeFrom } from './times.js';

/** A one-shot search has no pages, so a reply with this many results may have been cut short. */
const MAX_RESULTS = 10_000;

const replyShape = z.object({
  preview: z.boolean().optional(),
  messages: z.array(z.object({ type: z.string() })).default([]),
  results: z.array(z.record(z.string(), z.unknown())),
});

export const splunk = alertKind({
  schema: z
    .strictObject({ type: z.literal('splunk'), ...endpointFields, ...eventFields, search: text() })
    .superRefine(checkEndpointWithUrl),
  showsDelivery: false,

  async read(spec, { target, home }, sinceMs) {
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
    return results
      .filter((event) => isForTarget(event, spec.match, target.id))
      .map((event) => ({ state: stateOfEvent(event, spec.state_field), beganAt: timeFrom(event._time, '_time') }));
  },
});
