// This module follows the alerts of one engine's rules to their receivers. It only reads.

import { openApi } from '../../platform/http/api.js';
import type { EndpointSettings } from '../../platform/http/endpoint.js';
import { unknownFrom } from '../../platform/http/failure.js';
import { type Alertmanager, readAlertmanager, readMetrics } from '../../sources/alertmanager/alertmanager.js';
import type { Configuration } from '../../sources/alertmanager/configuration.js';
import type { Data, Sending, Series } from '../engines/engine.js';
import type { Alerts, LabelSet, Problem } from '../scan/result.js';
import { dayAgoQuery, hasFailures, WORRYING_SHARE } from './failures.js';
import { deliveryOf, followerOf, type Journey, type Setting } from './journey.js';
import { routesTaken } from './matching.js';
import * as say from './problems.js';
import { labelsReadIn, senderOf, type Sent } from './relabel.js';
import { readRoutesFile } from './routes-file.js';

export interface RuleAlerts {
  alerts: Alerts;
  /** True for a rule such as `vector(1)`, which then inhibits for ever. */
  alwaysFires: boolean;
}

export interface DeliveryScope {
  /** The server that evaluates the rules, and sends their alerts. */
  engine: EndpointSettings;
  sending: Sending;
  /** For the history of Alertmanager's counters, where the engine scrapes them. */
  data: Data | undefined;
  /** If absent, the engine's own is read, which gets no credentials. */
  alertmanager?: EndpointSettings;
  /** The path of a configuration that stands in for Alertmanager's. */
  routesFile?: string;
  /** What the paths in the settings are relative to. */
  home: string;
}

/** One route that a rule's alerts take. It holds no secret, address or label value. */
export interface Way {
  /** Of the matchers from the root down, the route's settings, its receiver and that one's integrations. */
  hash: string;
  receiver: string;
  /** Their kinds, such as `slack`. With none, nobody is told. */
  integrations: string[];
  /** False if a label that Smith cannot tell could send the alerts another way. */
  isCertain: boolean;
}

export interface RuleDelivery {
  /** Those that its routes lead to, as Alertmanager would list them. The names are safe to show. */
  receivers: string[];
  problems: Problem[];
  ways: Way[];
}

export interface Deliveries {
  /** In the order of the rules given. */
  rules: RuleDelivery[];
  /** Set if an Alertmanager could not be read, as a clause: "answered HTTP 500". The scan then exits 1. */
  unreadable?: string;
}

/** Of the Alertmanagers that an engine sends to. Those of one cluster all say the same. */
const MAX_ASKED = 5;
const DAY_SECONDS = 86_400;
const NAME_IT = 'Name it with --alertmanager, or give its configuration with --routes.';

interface Found {
  live?: Alertmanager;
  /** Why there is none. */
  problem?: Problem;
  unreadable?: string;
}

/** An address that a server gave gets the CA, which is no secret, and nothing that says who asks. */
function withNoCredentials(address: string, { ca_file, timeout_seconds }: EndpointSettings): EndpointSettings {
  const { origin, pathname } = new URL(address);
  return { url: origin + pathname, ca_file, timeout_seconds };
}

const discovered = ({ sending, engine }: DeliveryScope): EndpointSettings[] =>
  (sending.alertmanagers ?? [])
    .filter((address) => URL.canParse(address))
    .map((address) => withNoCredentials(address, engine));

async function findAlertmanager(scope: DeliveryScope): Promise<Found> {
  const { alertmanager, sending, home } = scope;
  const specs = alertmanager ? [alertmanager] : discovered(scope).slice(0, MAX_ASKED);
  const replies = await Promise.all(
    specs.map((spec) => readAlertmanager(spec, home).catch((error: unknown) => unknownFrom(error).detail)),
  );
  const [live, ...others] = replies.filter((reply) => typeof reply !== 'string');
  if (live && others.some(({ printed }) => printed !== live.printed)) {
    return {
      problem: say.routesUnknown(
        'Its server sends to Alertmanagers whose configurations differ',
        'Name one with --alertmanager.',
      ),
    };
  }
  if (live)
    return {
      live,
      problem: say.routesUnknown('Alertmanager does not show its configuration', 'Give it with --routes.'),
    };
  const [unreadable] = replies.filter((reply) => typeof reply === 'string');
  if (unreadable)
    return {
      unreadable,
      problem: say.routesUnknown(
        'Alertmanager could not be read',
        alertmanager ? 'Check its address and credentials.' : NAME_IT,
      ),
    };
  return sending.alertmanagers
    ? {}
    : { problem: say.routesUnknown('Its server does not show its Alertmanager', NAME_IT) };
}

/** Prometheus drops an alert once every Alertmanager has refused it. Other engines have no such counter. */
async function sendingProblems({ sending, engine, home }: DeliveryScope): Promise<Problem[]> {
  if (sending.alertmanagers?.length === 0) return [say.noAlertmanager()];
  const metrics = await openApi(engine, home)
    .then(readMetrics)
    .catch(() => undefined);
  const counts = (name: string): number[] =>
    (metrics?.(`prometheus_notifications_${name}_total`) ?? []).map(({ value }) => value);
  const [[dropped = 0], errors] = [counts('dropped'), counts('errors')];
  // It also drops those of its first seconds, before it knows any Alertmanager, and counts no error for them.
  const allRefuse = errors.length > 0 && !errors.includes(0);
  return allRefuse && dropped > 0 && dropped >= Math.max(...counts('sent')) * WORRYING_SHARE
    ? [say.sendFailing(dropped)]
    : [];
}

/** Without a history, failures are counted from the server's start, which hides none. */
async function countersOf(
  { metrics, upSinceMs, awaited, hasPeers, configuration }: Alertmanager,
  { data }: DeliveryScope,
  send: Journey['send'],
): Promise<Setting['counters']> {
  if (!metrics || !configuration || !hasFailures(metrics)) return undefined;
  const ask = async (query: string | undefined): Promise<Series[] | undefined> =>
    query === undefined ? undefined : data?.query(query).catch(() => undefined);
  const upSeconds = Math.ceil((Date.now() - upSinceMs) / 1000);
  const isYoung = upSeconds > 0 && upSeconds < DAY_SECONDS;
  const fired = await ask(`count_over_time(ALERTS{alertstate="firing"}[${isYoung ? upSeconds : DAY_SECONDS}s])`);
  const told = (fired ?? []).flatMap(({ labels }) => {
    const { set, isDropped } = send({ labels, unknown: [], isOpen: false });
    return isDropped ? [] : routesTaken(configuration.root, set).possible.map(({ route }) => route.receiver);
  });
  return {
    metrics,
    upSinceMs,
    dayAgo: (await ask(dayAgoQuery(metrics))) ?? [],
    busy: new Set([...awaited, ...told]),
    isBusyWhole: fired !== undefined && isYoung && !hasPeers,
  };
}

function decisiveIn({ forks, inhibitions }: Configuration, live: Alertmanager | undefined): string[] {
  const conditions = [...forks, ...(live?.silences ?? [])].map(({ condition }) => condition);
  const matchers = [...conditions, ...inhibitions.flatMap(({ source, target }) => [source, target])].flatMap(
    ({ matchers }) => matchers ?? [],
  );
  return [...new Set(['alertname', ...matchers.map(({ name }) => name), ...inhibitions.flatMap(({ equal }) => equal)])];
}

/** What lies between one engine's rules and their receivers. It holds addresses. */
export interface Onward {
  sending: Sending;
  send: (set: LabelSet) => Sent;
  /** The one that was named, and then those that the engine sends to. */
  alertmanagers: EndpointSettings[];
  configuration: Configuration | undefined;
}

export interface DeliverySide {
  onward: Onward;
  /** The only labels of an alert on which its way can depend. Undefined if any can. */
  labelsRead: string[] | undefined;
  /** Takes all of an engine's alerting rules at once, since one can inhibit another. */
  follow(rules: RuleAlerts[]): Promise<Deliveries>;
}

/** Throws only for a bad `routesFile`. */
export async function openDelivery(scope: DeliveryScope): Promise<DeliverySide> {
  const { sending, routesFile } = scope;
  const standIn = routesFile === undefined ? undefined : readRoutesFile(routesFile);
  const [{ live, problem, unreadable }, ofSending] = await Promise.all([
    findAlertmanager(scope),
    sendingProblems(scope),
  ]);
  const configuration = standIn ?? live?.configuration;
  const send = senderOf(sending.externalLabels ?? {}, sending.relabelling ?? []);
  const showsSending = sending.externalLabels !== undefined && sending.relabelling !== undefined;

  const decisive = configuration ? decisiveIn(configuration, live) : [];
  const relabelled = labelsReadIn(sending.relabelling ?? []);

  async function follow(rules: RuleAlerts[]): Promise<Deliveries> {
    const forEver = rules.flatMap(({ alerts, alwaysFires }) => (alwaysFires ? alerts.sets.map(send) : []));
    const journey: Journey = {
      send,
      showsSending,
      decisive,
      follow:
        configuration &&
        followerOf({
          configuration,
          silences: live?.silences ?? [],
          sources: [
            ...forEver.flatMap(({ set, isDropped }) => (isDropped === false ? { set, isForEver: true } : [])),
            ...(live?.firing ?? []).map((labels) => ({
              set: { labels, unknown: [], isOpen: false },
              isForEver: false,
            })),
          ],
          // The counters tell of the live receivers, which the file may have mended.
          counters: live && !standIn ? await countersOf(live, scope, send) : undefined,
          awaited: live?.awaited ?? new Set(),
          nowMs: Date.now(),
        }),
    };
    const ofAll = [
      ...ofSending,
      ...(standIn && !live && problem ? [say.silencesUnread()] : []),
      ...(configuration ? (showsSending ? [] : [say.sendingUnknown()]) : problem ? [problem] : []),
    ];
    return {
      rules: rules.map(({ alerts }) => {
        const delivery = deliveryOf(alerts, journey);
        return { ...delivery, problems: [...ofAll, ...delivery.problems] };
      }),
      // A pull request's job often cannot reach the address that Prometheus uses, and has the routes without it.
      unreadable: standIn && !scope.alertmanager ? undefined : unreadable,
    };
  }
  const alertmanagers = [...(scope.alertmanager ? [scope.alertmanager] : []), ...discovered(scope)];
  return {
    onward: { sending, send, alertmanagers, configuration },
    labelsRead: relabelled && ['severity', ...decisive, ...relabelled],
    follow,
  };
}
