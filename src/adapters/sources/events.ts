// This module reads a document that a SIEM's search found as the alerts in it.
// An index holds plain logs and failed checks too, so a document is firing only by a sign that Smith knows.

import { isFields, type Fields } from '../../domain/json.js';
import { mentions } from '../../domain/naming.js';
import type { AlertState } from '../../domain/readings.js';
import { text } from '../config/fields.js';
import { isSigned } from '../slack/api.js';
import { noticeFields, type FoundAlert } from './alert-kind.js';
import { alertName } from './alert-name.js';
import { fits, matchField, textsIn, valuesAt, type Match } from './matching.js';
import { markedState, picksAlerts, unmarkedState } from './notice-state.js';
import { withoutAddresses } from './plain-notices.js';
import { knownState, leastOf, tellsOfRuleError } from './states.js';
import { timeFrom } from './times.js';

export const eventFields = { ...noticeFields, match: matchField, state_field: text().optional() };

/** A field of an alert, wherever a sender puts it: at the top, among its labels, or in a webhook's list. */
const anywhere = (...names: string[]): string[] =>
  names.flatMap((name) => [`alerts.labels.${name}`, `labels.${name}`, name]);

const TARGET_FIELDS = anywhere('target');
const PLACE_FIELDS = [...anywhere('target', 'instance', 'server', 'host'), 'host.name', 'kibana.alert.instance.id'];
const NAME_FIELDS = [
  ...anywhere('alertname'),
  ...['kibana.alert.rule.name', 'signal.rule.name', 'rule.name', 'rule.description', 'rule', 'rule_name', 'alert_name'],
  ...['trigger_name', 'monitor_name', 'queries.name', 'ss_name', 'search_name'],
];
const MESSAGE_FIELDS = ['title', 'summary', 'message', 'text', '_raw'];
/** An alert can carry the fields of the event that raised it, so the first group that a document has decides. */
const STATE_FIELDS = [
  ['kibana.alert.status', 'kibana.alert.workflow_status'],
  ['alerts.status'],
  ['alert.state', 'alert.status'],
  ['status_label'],
  ['state', 'status'],
];
const START_FIELDS = ['kibana.alert.start', 'kibana.alert.original_time', 'start_time', 'startsAt', 'alerts.startsAt'];
const END_FIELDS = ['kibana.alert.end', 'end_time', 'endsAt', 'alerts.endsAt'];
const MUTE_FIELDS = ['kibana.alert.maintenance_window_ids', 'kibana.alert.muted', 'muted', 'silenced', 'suppressed'];

export interface EventSearch {
  match: Match;
  stateField: string | undefined;
  targetId: string;
  /** Whether the source has a query of its own, which is then trusted to find only alerts. */
  hasQuery: boolean;
}

const allAt = (event: Fields, paths: string[]): unknown[] =>
  paths.flatMap((path) => valuesAt(event, path)).filter((value) => value !== null && value !== '');
const textsAt = (event: Fields, paths: string[]): string[] =>
  allAt(event, paths).filter((value) => typeof value === 'string');

/** A search engine finds `proxy-10` for `proxy-1`, so what it returns is compared again. */
function isForTarget(event: Fields, { match, targetId }: EventSearch): boolean {
  if (match) return fits(event, match, targetId);
  const named = textsAt(event, TARGET_FIELDS);
  if (named.length > 0) return named.includes(targetId);
  return textsIn(event).some((said) => mentions(withoutAddresses(said, []), targetId));
}

/** A row of statistics can list several alerts beside several hosts, and not say which goes with which. */
function isMixed(event: Fields, match: Match): boolean {
  const lists = Object.keys(match ?? {}).filter((path) => Array.isArray(event[path]) && event[path].length > 1);
  return lists.length > 1 && lists.some((path) => NAME_FIELDS.includes(path));
}

function statedState(event: Fields, { match, stateField }: EventSearch): AlertState | undefined {
  const paths = stateField ? [stateField] : STATE_FIELDS.find((group) => allAt(event, group).length > 0);
  if (!paths) return undefined;
  // With `match: {status: down}`, the user has said which word means firing. Splunk's notables open as "New".
  const isNamed = (path: string, value: unknown): boolean =>
    match?.[path] !== undefined || (path === 'status_label' && value === 'New');
  const states = paths.flatMap((path) =>
    allAt(event, [path]).map((value) => knownState(value) ?? (isNamed(path, value) ? 'firing' : 'unrecognised')),
  );
  return leastOf(states) ?? 'unrecognised';
}

function unstatedState(event: Fields, { match, hasQuery }: EventSearch): AlertState {
  const words = Object.values(match ?? {});
  const isAlert = textsAt(event, NAME_FIELDS).length > 0 || textsAt(event, ['action']).includes('alert_fired');
  const messages = textsAt(event, MESSAGE_FIELDS);
  const said = messages.length > 0 ? messages : textsIn(event);
  const marked = markedState(said.map((message) => message.trim().split('\n')[0] ?? ''));
  const wanted = {
    words: [...words, ...textsAt(event, NAME_FIELDS)],
    vouched: isAlert || hasQuery || picksAlerts(words),
  };
  // A field such as `action: resolved` tells as much as the message does.
  const lone = textsIn(event).filter((value) => /^(resolved|recovered|silenced|suppressed|muted)$/i.test(value));
  return marked ?? unmarkedState([...said, ...lone].join('\n'), wanted);
}

function stateOf(event: Fields, search: EventSearch): AlertState {
  const state = statedState(event, search) ?? unstatedState(event, search);
  if (state === 'resolved') return state;
  if (tellsOfRuleError(JSON.stringify(event))) return 'rule_error';
  if (isMixed(event, search.match)) return 'unrecognised';
  const isMuted = allAt(event, MUTE_FIELDS).some(
    (value) => !['false', 'no', '0'].includes(String(value).toLowerCase()),
  );
  return state === 'firing' && isMuted ? 'muted' : state;
}

/** These fields are only customs, so one that holds no time of a known form is passed over. */
function timesAt(event: Fields, paths: string[]): number[] {
  return allAt(event, paths).flatMap((value) => {
    try {
      const at = timeFrom(value, 'time');
      return at !== null && at > 0 ? [at] : [];
    } catch {
      return [];
    }
  });
}

function alertFrom(event: Fields, search: EventSearch, at: number | null): FoundAlert {
  const state = stateOf(event, search);
  const times = timesAt(event, state === 'resolved' ? END_FIELDS : START_FIELDS);
  if (at !== null) times.push(at);
  // A document is written anew when an old alert is repeated or updated, so the earliest of its times is its start.
  const beganAt = times.length === 0 ? null : (state === 'resolved' ? Math.max : Math.min)(...times);
  const [name] = textsAt(event, NAME_FIELDS);
  const about = [name ?? textsAt(event, MESSAGE_FIELDS)[0] ?? '', ...textsAt(event, PLACE_FIELDS)].join('\n');
  const isLater = at !== null && beganAt !== null && at > beganAt;
  return {
    state,
    beganAt,
    name: alertName(name),
    said: textsIn(event).join('\n'),
    about,
    ...(isLater && { noticedAt: at }),
  };
}

/** `timeOf` gives the document's own time, and is asked only of a document for this target. */
export function alertsInEvent(event: Fields, search: EventSearch, timeOf: () => number | null): FoundAlert[] {
  // A SIEM may take in the channel where Smith announces its runs.
  if (textsIn(event).some(isSigned)) return [];
  const { alerts } = event;
  const isWebhook = Array.isArray(alerts) && alerts.length > 0 && alerts.every(isFields);
  return (isWebhook ? alerts.map((alert) => ({ ...event, alerts: alert })) : [event])
    .filter((single) => isForTarget(single, search))
    .map((single) => alertFrom(single, search, timeOf()));
}
