import * as z from 'zod';
import { iso } from '../../domain/text.js';
import { matching, oneOrMore } from '../config/fields.js';
import { openApi, type Api, type Query } from '../http/api.js';
import { checkEndpoint, endpointFields } from '../http/settings.js';
import { alertKind } from './kind.js';
import { saysAll, wordsField } from './matching.js';
import { allPages } from './paging.js';
import { stateFrom } from './states.js';
import { timeFrom } from './times.js';

const SERVICE = {
  url: 'https://api.pagerduty.com',
  tokenEnv: 'PAGERDUTY_TOKEN',
  authorization: (token: string): string => `Token token=${token}`,
};
const HEADERS = { accept: 'application/vnd.pagerduty+json;version=2' };

const incidentShape = z.object({
  id: z.string(),
  title: z.string(),
  status: z.string(),
  created_at: z.string(),
  service: z.object({ summary: z.string().nullish() }).nullish(),
});
const replyShape = z.object({ incidents: z.array(incidentShape), more: z.boolean() });

function listIncidents(api: Api, filters: Query): Promise<z.output<typeof incidentShape>[]> {
  return allPages(0, async (offset) => {
    const query = [...filters, ...Object.entries({ time_zone: 'UTC', limit: '100', offset: String(offset) })];
    const { incidents, more } = await api.json('/incidents', replyShape, { query, headers: HEADERS });
    return { items: incidents, next: more ? offset + incidents.length : undefined };
  });
}

export const pagerduty = alertKind({
  schema: z
    .strictObject({
      type: z.literal('pagerduty'),
      ...endpointFields,
      service_ids: oneOrMore(matching(/^[A-Z0-9]+$/, "a service's id, such as PX4B7QK")).optional(),
      match: wordsField,
    })
    .superRefine(checkEndpoint),
  showsDelivery: true,

  async read(spec, { target, home }, sinceMs) {
    const api = await openApi(spec, home, SERVICE);
    const services: Query = (spec.service_ids ?? []).map((id) => ['service_ids[]', id]);
    // An open incident of any age swallows a new trigger, so all are listed.
    const open = await listIncidents(api, [
      ...services,
      ['date_range', 'all'],
      ['statuses[]', 'triggered'],
      ['statuses[]', 'acknowledged'],
    ]);
    const resolved = await listIncidents(api, [
      ...services,
      ['since', iso(sinceMs)],
      ['until', iso(Date.now() + 60_000)],
      ['statuses[]', 'resolved'],
    ]);
    const latestOfEach = new Map([...open, ...resolved].map((incident) => [incident.id, incident]));
    return [...latestOfEach.values()]
      .filter(({ title, service }) => saysAll(`${title}\n${service?.summary ?? ''}`, spec.match, target.id))
      .map(({ status, created_at }) => ({ state: stateFrom(status), beganAt: timeFrom(created_at, 'created_at') }));
  },
});
