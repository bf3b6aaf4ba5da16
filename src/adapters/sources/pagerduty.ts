// This module is the alert source for PagerDuty's incidents, which show that an alert reached whoever is on call.

import * as z from 'zod';
import { mentions } from '../../domain/naming.js';
import type { SeenAlert } from '../../domain/readings.js';
import { iso } from '../../domain/text.js';
import { matching, oneOrMore } from '../config/fields.js';
import { openApi, type Api, type Query } from '../http/api.js';
import { checkEndpoint, endpointFields } from '../http/settings.js';
import { alertFields, alertKind } from './alert-kind.js';
import { ifShown } from './if-shown.js';
import { wordsField } from './matching.js';
import { markedState } from './notice-state.js';
import { alertsInNotice } from './notice-text.js';
import { allPages } from './paging.js';
import { withoutAddresses } from './plain-notices.js';
import { knownState, leastOf, tellsOfRuleError } from './states.js';
import { timeFrom } from './times.js';
import { Unreadable } from './unreadable.js';

const SERVICE = {
  url: 'https://api.pagerduty.com',
  tokenEnv: 'PAGERDUTY_TOKEN',
  authorization: (token: string): string => `Token token=${token}`,
};
const HEADERS = { accept: 'application/vnd.pagerduty+json;version=2' };
/** Each one's details take a request. */
const MAX_OPEN_INCIDENTS = 20;

const incidentShape = z.object({
  id: z.string(),
  title: z.string(),
  status: z.string(),
  created_at: z.string(),
  urgency: z.string().nullish(),
  service: z.object({ summary: z.string().nullish() }).nullish(),
});
const replyShape = z.object({ incidents: z.array(incidentShape), more: z.boolean() });
const detailsShape = z.object({ alerts: z.array(z.object({ body: z.unknown().optional() })) });

type Incident = z.output<typeof incidentShape>;

function listIncidents(api: Api, filters: Query): Promise<Incident[]> {
  return allPages(0, async (offset) => {
    const query = [...filters, ...Object.entries({ time_zone: 'UTC', limit: '100', offset: String(offset) })];
    const { incidents, more } = await api.json('/incidents', replyShape, { query, headers: HEADERS });
    return { items: incidents, next: more ? offset + incidents.length : undefined };
  });
}

/** Undefined unless one alert in the title holds all the words, some of which may be in the service's name. */
function alertFrom({ title, service, status, urgency, created_at }: Incident, words: string[]): SeenAlert | undefined {
  const shown = withoutAddresses(title, words);
  const unsaid = words.filter((word) => !mentions(service?.summary ?? '', word));
  const [alert] = alertsInNotice({ heading: [shown], body: [] }, { words: unsaid, vouched: true });
  if (!alert) return undefined;
  // An integration by e-mail opens an incident for a resolved notice too.
  const signs = [knownState(status) ?? 'unrecognised', tellsOfRuleError(title) ? 'rule_error' : undefined] as const;
  const isNoAlert = ['resolved', 'unrecognised', 'rule_error'].includes(markedState([shown]) ?? '');
  return {
    state: leastOf([...signs, isNoAlert ? 'unrecognised' : undefined]) ?? 'unrecognised',
    beganAt: timeFrom(created_at, 'created_at'),
    name: alert.name,
    ...(urgency === 'low' && { pagesNobody: true }),
  };
}

/** Grafana can keep a rule's name when it cannot evaluate it, and give the reason only in the details. */
async function isRuleError(api: Api, id: string): Promise<boolean> {
  const details = await ifShown(api, `/incidents/${encodeURIComponent(id)}/alerts`, detailsShape, { headers: HEADERS });
  const alerts = details?.alerts ?? [];
  return alerts.length > 0 && alerts.every((alert) => tellsOfRuleError(JSON.stringify(alert)));
}

async function alertsIn(api: Api, incidents: Incident[], words: string[]): Promise<SeenAlert[]> {
  const ours = incidents.flatMap((incident) => {
    const alert = alertFrom(incident, words);
    return alert ? [{ id: incident.id, alert }] : [];
  });
  if (ours.filter(({ alert }) => alert.state === 'firing').length > MAX_OPEN_INCIDENTS) {
    throw new Unreadable(`has over ${MAX_OPEN_INCIDENTS} open incidents that match; narrow match or service_ids`);
  }
  return Promise.all(
    ours.map(async ({ id, alert }): Promise<SeenAlert> =>
      alert.state === 'firing' && (await isRuleError(api, id)) ? { ...alert, state: 'rule_error' } : alert,
    ),
  );
}

export const pagerduty = alertKind({
  schema: z
    .strictObject({
      type: z.literal('pagerduty'),
      ...endpointFields,
      ...alertFields,
      service_ids: oneOrMore(matching(/^[A-Z0-9]+$/, "a service's id, such as PX4B7QK")).optional(),
      match: wordsField,
    })
    .superRefine(checkEndpoint),
  shows: 'states',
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
    return { alerts: await alertsIn(api, [...latestOfEach.values()], spec.match ?? [target.id]), skewMs: api.skewMs() };
  },
});
