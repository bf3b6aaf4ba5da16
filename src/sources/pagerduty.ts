// This module is the alert source for PagerDuty's incidents, which show that an alert reached whoever is on call.

import * as z from 'zod';
import { allPages, type Api, ifShown, openApi, type Query } from '../platform/http/api.js';
import { checkEndpoint, endpointFields } from '../platform/http/endpoint.js';
import { Unreadable } from '../platform/http/failure.js';
import { flag, matching, oneOrMore } from '../platform/yaml/fields.js';
import type { SeenAlert } from '../shared/readings.js';
import { iso, mentions, oneLine } from '../shared/text.js';
import { knownState, tellsOfRuleError, timeFrom, withoutAddresses, wordsField, wordsSought } from './alert-fields.js';
import { alertsInMessage, declaredBy, type Search, wordingFields } from './notices.js';
import { alertFields, alertKind, type FoundAlert } from './source-kind.js';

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
  first_trigger_log_entry: z.object({ channel: z.object({ type: z.unknown() }).nullish() }).nullish(),
});
const replyShape = z.object({ incidents: z.array(incidentShape), more: z.boolean() });
const detailsShape = z.object({ alerts: z.array(z.object({ body: z.unknown().optional() })) });
const referenceShape = z.object({ type: z.string().nullish(), summary: z.string().nullish() }).nullish();
const logShape = z.object({
  log_entries: z.array(
    z.object({
      type: z.string(),
      created_at: z.string(),
      user: referenceShape,
      agent: referenceShape,
      channel: z.object({ notification: z.object({ status: z.string().nullish() }).nullish() }).nullish(),
    }),
  ),
  more: z.boolean().optional(),
});

type Incident = z.output<typeof incidentShape>;

function listIncidents(api: Api, filters: Query): Promise<Incident[]> {
  return allPages(0, async (offset) => {
    const query = [
      ...filters,
      ...Object.entries({
        'include[]': 'first_trigger_log_entries',
        time_zone: 'UTC',
        limit: '100',
        offset: String(offset),
      }),
    ];
    const { incidents, more } = await api.json('/incidents', replyShape, { query, headers: HEADERS });
    return { items: incidents, next: more ? offset + incidents.length : undefined };
  });
}

/** Undefined unless one alert in the title holds all the words, some of which may be in the service's name. */
function alertFrom(incident: Incident, search: Search): FoundAlert | undefined {
  const { words } = search;
  const { title, service, status, urgency, created_at } = incident;
  const unsaid = words.filter((word) => !mentions(service?.summary ?? '', word));
  const notice = { heading: [withoutAddresses(title, words)], body: [] };
  const [alert] = alertsInMessage([notice], { ...search, words: unsaid });
  if (!alert) return undefined;
  const { name, said, unmarked } = alert;
  const found = {
    name,
    beganAt: timeFrom(created_at, 'created_at'),
    ...(urgency === 'low' && { pagesNobody: true as const }),
  };
  const state = knownState(status) ?? 'unrecognised';
  // A trigger event is a monitor's own mark. Any e-mail opens an incident, a resolved notice too, and so can a person.
  const isTriggered = incident.first_trigger_log_entry?.channel?.type === 'api' && unmarked !== undefined;
  if (state !== 'firing' || alert.state === 'firing' || isTriggered) return { ...found, state };
  // The incident is open whatever its title says, so it must not pass for resolved.
  return { ...found, state: alert.state === 'resolved' ? 'unrecognised' : alert.state, said, unmarked };
}

/** Grafana can keep a rule's name when it cannot evaluate it, and give the reason only in the details. */
async function isRuleError(api: Api, id: string): Promise<boolean> {
  const details = await ifShown(api, `/incidents/${encodeURIComponent(id)}/alerts`, detailsShape, { headers: HEADERS });
  const alerts = details?.alerts ?? [];
  return alerts.length > 0 && alerts.every((alert) => tellsOfRuleError(JSON.stringify(alert)));
}

/** Somebody who was invited and never gave a name goes by an address or a number. */
function personIn(reference: z.output<typeof referenceShape>): string | undefined {
  if (!reference?.summary || !reference.type?.startsWith('user')) return undefined;
  return /@|:\/\/|\d[\d ().-]{5}/.test(reference.summary) ? 'an unnamed user' : oneLine(reference.summary, 60);
}

async function peopleOf(api: Api, id: string): Promise<Pick<SeenAlert, 'notified' | 'acknowledged'>> {
  const entries = await allPages(0, async (offset) => {
    const query = Object.entries({ time_zone: 'UTC', limit: '100', offset: String(offset) });
    const path = `/incidents/${encodeURIComponent(id)}/log_entries`;
    const { log_entries, more } = await api.json(path, logShape, { query, headers: HEADERS });
    return { items: log_entries, next: more ? offset + log_entries.length : undefined };
  });
  entries.sort((a, b) => Date.parse(a.created_at) - Date.parse(b.created_at));
  const notified = entries
    .filter(
      ({ type, channel }) => type === 'notify_log_entry' && (channel?.notification?.status ?? 'success') === 'success',
    )
    .flatMap(({ user }) => personIn(user) ?? []);
  const [acknowledged] = entries.flatMap(({ type, agent, created_at }) => {
    const [by, at] = [personIn(agent), Date.parse(created_at)];
    return type === 'acknowledge_log_entry' && by && at > 0 ? [{ by, at }] : [];
  });
  return { ...(notified.length > 0 && { notified: [...new Set(notified)] }), ...(acknowledged && { acknowledged }) };
}

interface Asked {
  sinceMs: number;
  mustBeAcknowledged: boolean;
}

async function alertsIn(
  api: Api,
  incidents: Incident[],
  search: Search,
  { sinceMs, mustBeAcknowledged }: Asked,
): Promise<FoundAlert[]> {
  const ours = incidents.flatMap((incident) => {
    const alert = alertFrom(incident, search);
    return alert ? [{ id: incident.id, alert }] : [];
  });
  const canCount = ({ state, unmarked }: FoundAlert): boolean => state === 'firing' || unmarked !== undefined;
  if (ours.filter(({ alert }) => canCount(alert)).length > MAX_OPEN_INCIDENTS) {
    throw new Unreadable(`has over ${MAX_OPEN_INCIDENTS} open incidents that match; narrow match or service_ids`);
  }
  return Promise.all(
    ours.map(async ({ id, alert }, index): Promise<FoundAlert> => {
      if (canCount(alert) && (await isRuleError(api, id)))
        return { ...alert, state: 'rule_error', unmarked: undefined };
      if (mustBeAcknowledged && canCount(alert)) {
        const people = await peopleOf(api, id);
        const isWaiting = !people.acknowledged;
        return { ...alert, ...people, ...(isWaiting && { state: 'unacknowledged', unmarked: undefined }) };
      }
      if (index >= MAX_OPEN_INCIDENTS || (alert.beganAt ?? 0) < sinceMs) return alert;
      // Here the names decide nothing, so a log that cannot be read only leaves them out.
      return { ...alert, ...(await peopleOf(api, id).catch(() => ({}))) };
    }),
  );
}

export const pagerduty = alertKind({
  schema: z
    .strictObject({
      type: z.literal('pagerduty'),
      ...endpointFields,
      ...alertFields,
      ...wordingFields,
      service_ids: oneOrMore(matching(/^[A-Z0-9]+$/, "a service's id, such as PX4B7QK"))
        .optional()
        .describe('Only incidents of these services.'),
      match: wordsField,
      until_acknowledged: flag().optional().describe('Counts an incident only once a person acknowledges it.'),
    })
    .superRefine(checkEndpoint),
  shows: 'states',
  showsDelivery: true,
  groupsAlerts: true,
  isDownstream: true,

  async read(spec, { target, home, code }, sinceMs) {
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
    const words = wordsSought(spec.match, { target, code });
    const search = { words, names: [...words, target.id], declared: declaredBy(spec) };
    const asked = { sinceMs, mustBeAcknowledged: spec.until_acknowledged === true };
    return { alerts: await alertsIn(api, [...latestOfEach.values()], search, asked), skewMs: api.skewMs() };
  },
});
