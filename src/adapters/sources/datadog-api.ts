// This module reads a monitor from Datadog, for the probes and the alert source alike.

import * as z from 'zod';
import { integer, text } from '../config/fields.js';
import { openApi, type Api } from '../http/api.js';
import { endpointFields, type EndpointSettings } from '../http/settings.js';

const KEYS = { 'DD-API-KEY': 'DD_API_KEY', 'DD-APPLICATION-KEY': 'DD_APP_KEY' };

export const monitorId = integer({ min: 1, max: Number.MAX_SAFE_INTEGER });
export const datadogFields = { type: z.literal('datadog'), ...endpointFields, group: text().optional() };

const groupShape = z.object({ status: z.string(), last_triggered_ts: z.number().nullish() });
const downtimeShape = z.object({
  scope: z.array(z.string()).nullish(),
  groups: z.array(z.string()).nullish(),
  active: z.boolean().nullish(),
});
const monitorShape = z.object({
  name: z.string().default(''),
  tags: z.array(z.string()).default([]),
  multi: z.boolean().nullish(),
  draft_status: z.string().nullish(),
  overall_state: z.string(),
  state: z.object({ groups: z.record(z.string(), groupShape).default({}) }).default({ groups: {} }),
  options: z.object({ silenced: z.record(z.string(), z.unknown()).nullish() }).optional(),
  matching_downtimes: z.array(downtimeShape).nullish(),
});

export type Monitor = z.output<typeof monitorShape>;

export const openDatadog = (spec: EndpointSettings, home: string): Promise<Api> =>
  openApi(spec, home, { url: 'https://api.datadoghq.com', headersEnv: spec.token_env ? {} : KEYS });

export const readMonitor = (api: Api, id: number): Promise<Monitor> =>
  api.json(`/api/v1/monitor/${id}`, monitorShape, {
    query: Object.entries({ group_states: 'all', with_downtimes: 'true' }),
  });

/** A group's name is its tags, in any order. */
export const tagsOf = (group: string): string[] => group.split(',').map((tag) => tag.trim());
export const isSameGroup = (a: string, b: string): boolean => tagsOf(a).sort().join() === tagsOf(b).sort().join();
