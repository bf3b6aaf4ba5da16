// This module reads a document that a SIEM's search found as the alerts in it.
// An index holds plain logs and failed checks too, so a document is firing only by a sign that Smith knows.

import { text } from '../platform/yaml/fields.js';
import { isFields, type Fields } from '../shared/json.js';
import type { AlertState } from '../shared/readings.js';
import { mentions } from '../shared/text.js';
import {
  alertName,
  isSought,
  knownState,
  leastOf,
  type Match,
  matchField,
  tellsOfRuleError,
  textsIn,
  timeFrom,
  valuesAt,
  withoutAddresses,
} from './alert-fields.js';
import { markedState, plainState, wordingFields } from './notices.js';
import { isSigned } from './slack-api.js';
import { noticeFields, type FoundAlert } from './source-kind.js';

export const eventFields = {
  ...noticeFields,
  ...wordingFields,
  match: matchField,
  state_field: text()
    .optional()
    .describe("Holds a document's state. Default: kibana.alert.status, state, status or the like."),
};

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
const ACTION_FIELDS = ['action', 'event.action'];
/** Splunk's `_raw` is no message where it only spells out the fields, as JSON or as pairs after a time. */
const ONLY_FIELDS = /^\s*\{|^[\d\s:.,+/TZ-]{0,40}([a-z_][\w.]*=("[^"]*",?|[^\s"]*)(\s+|$))+$/i;
/** A field such as `action: resolved` is a mark, whatever its name. */
const LONE_MARK = /^(resolved|recovered|silenced|suppressed|muted)$/i;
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
  code?: string | undefined;
  /** Whether the code was sent in events, which the index may hold as they are. */
  isOfEvents?: boolean;
  /** Whether the source has a query of its own, which is then trusted to find only alerts. */
  hasQuery: boolean;
  /** What the user's patterns make of a text. */
  declared: (said: string) => AlertState | undefined;
}

const allAt = (event: Fields, paths: string[]): unknown[] =>
  paths.flatMap((path) => valuesAt(event, path)).filter((value) => value !== null && value !== '');
const textsAt = (event: Fields, paths: string[]): string[] =>
  allAt(event, paths).filter((value) => typeof value === 'string');

/** A search engine finds `proxy-10` for `proxy-1`, so what it returns is compared again. */
function isForTarget(event: Fields, { match, targetId, code }: EventSearch): boolean {
  if (match ?? code) return isSought(event, event, match, { target: { id: targetId }, code });
  const named = textsAt(event, TARGET_FIELDS);
  if (named.length > 0) return named.includes(targetId);
  return textsIn(event).some((said) => mentions(withoutAddresses(said, []), targetId));
}

/** A row of statistics can list several alerts beside several hosts, and not say which goes with which. */
function isMixed(event: Fields, match: Match): boolean {
  const lists = Object.keys(match ?? {}).filter((path) => Array.isArray(event[path]) && event[path].length > 1);
  return lists.length > 1 && lists.some((path) => NAME_FIELDS.includes(path));
}

function statedState(
  event: Fields,
  { match, stateField }: EventSearch,
  declared: AlertState | undefined,
): AlertState | undefined {
  const paths = stateField ? [stateField] : STATE_FIELDS.find((group) => allAt(event, group).length > 0);
  if (!paths) return undefined;
  // With `match: {status: down}`, the user has said which word means firing. Splunk's notables open as "New".
  const isNamed = (path: string, value: unknown): boolean =>
    match?.[path] !== undefined || (path === 'status_label' && value === 'New');
  const states = paths.flatMap((path) =>
    allAt(event, [path]).map(
      (value) => knownState(value) ?? (isNamed(path, value) ? 'firing' : (declared ?? 'unrecognised')),
    ),
  );
  return leastOf(states) ?? 'unrecognised';
}

/** For a document with no field for its state. Undefined if nothing in it gives one. */
function unstatedState(event: Fields, { match, targetId, hasQuery }: EventSearch): AlertState | undefined {
  const messages = textsAt(event, MESSAGE_FIELDS).filter(
    (message) => message !== event._raw || !ONLY_FIELDS.test(message),
  );
  const actions = textsAt(event, ACTION_FIELDS);
  const [rules, places] = [textsAt(event, NAME_FIELDS), textsAt(event, PLACE_FIELDS)];
  const firstLines = (messages.length > 0 ? messages : textsIn(event)).map((said) => said.trim().split('\n')[0] ?? '');
  const names = [targetId, ...Object.values(match ?? {}), ...rules, ...places];
  const lone = textsIn(event).filter((value) => LONE_MARK.test(value));
  const stated = leastOf([markedState(firstLines), ...lone.map(knownState)]) ?? plainState(messages.join('\n'), names);
  const isMarked =
    actions.includes('alert_fired') ||
    textsAt(event, ['event.kind']).some((kind) => ['alert', 'signal'].includes(kind));
  // A rule's name and no word of what befell it is the plain statement of an index.
  const isPlain = rules.length > 0 && messages.length + actions.length === 0;
  return stated ?? (hasQuery || isMarked || isPlain ? 'firing' : undefined);
}

function stateOf(event: Fields, search: EventSearch): AlertState | undefined {
  const declared = search.declared(textsIn(event).join('\n'));
  const state = leastOf([statedState(event, search, declared) ?? unstatedState(event, search), declared]);
  if (state === 'resolved') return state;
  if (tellsOfRuleError(JSON.stringify(event))) return 'rule_error';
  if (isMixed(event, search.match)) return 'unrecognised';
  const isMuted = allAt(event, MUTE_FIELDS).some(
    (value) => !['false', 'no', '0'].includes(String(value).toLowerCase()),
  );
  return isMuted ? leastOf([state ?? 'unrecognised', 'muted']) : state;
}

/** The words of a logged event, such as its `status`, are no alert's state. Only an alert's own can speak against it. */
function arrivalOf(event: Fields, search: EventSearch): AlertState {
  const isAlert = search.stateField ?? allAt(event, [...NAME_FIELDS, ...STATE_FIELDS.slice(0, -1).flat()]).length > 0;
  const state = isAlert ? stateOf(event, search) : undefined;
  return state === undefined || (state === 'unrecognised' && !search.stateField) ? 'firing' : state;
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
  const state = search.code && search.isOfEvents ? arrivalOf(event, search) : stateOf(event, search);
  const times = timesAt(event, state === 'resolved' ? END_FIELDS : START_FIELDS);
  if (at !== null) times.push(at);
  // A document is written anew when an old alert is repeated or updated, so the earliest of its times is its start.
  const beganAt = times.length === 0 ? null : (state === 'resolved' ? Math.max : Math.min)(...times);
  const [name] = textsAt(event, NAME_FIELDS);
  const about = [name ?? textsAt(event, MESSAGE_FIELDS)[0] ?? '', ...textsAt(event, PLACE_FIELDS)].join('\n');
  const isLater = at !== null && beganAt !== null && at > beganAt;
  const said = textsIn(event).join('\n');
  return {
    state: state ?? 'unrecognised',
    beganAt,
    name: alertName(name),
    said,
    about,
    ...(!state && { unmarked: said }),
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
