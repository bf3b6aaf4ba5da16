// This module is the drill that posts one marked alert to an Alertmanager, to prove a route as far as a person.

import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { DrillTrace } from '../../claims/timeline.js';
import { sha256 } from '../../platform/digest.js';
import { type Api, openApi } from '../../platform/http/api.js';
import {
  checkEndpointWithUrl,
  endpointFields,
  type EndpointSettings,
  resolveEndpoint,
} from '../../platform/http/endpoint.js';
import { text } from '../../platform/yaml/fields.js';
import { SmithError } from '../../shared/errors.js';
import { iso, minuteOf, seconds } from '../../shared/text.js';
import { type Alertmanager, readAlertmanager, readConfiguration } from '../../sources/alertmanager/alertmanager.js';
import { listAlerts, type ListedAlert, listGroups } from '../../sources/alertmanager/calls.js';
import type { Fork } from '../../sources/alertmanager/configuration.js';
import type { Labels } from '../../sources/alertmanager/route-matchers.js';
import { shownName } from '../../sources/safe-names.js';
import { CODE_LABEL, holds, isFresh, labelIn, NAME, planAlert } from '../alert-plan.js';
import { type Drilling, drillKind } from '../drill-kind.js';

const GROUPED_WITHIN_MS = 5000;

const labelsField = z
  .record(z.string(), text({ max: 1000 }))
  .refine(
    (labels) => Object.keys(labels).every((name) => /^[a-z_]\w*$/i.test(name)),
    'must have names of letters, digits and _',
  )
  .refine((labels) => !(CODE_LABEL in labels), `must leave out ${CODE_LABEL}, which Smith sets`);

const schema = z
  .strictObject({
    type: z.literal('alert'),
    ...endpointFields,
    labels: labelsField.describe("The labels that choose a real alert's route."),
  })
  .superRefine(checkEndpointWithUrl);

type Spec = z.output<typeof schema>;
type Cause = DrillTrace['causes'][number];

/** Of one kind of integration, since the server started. */
interface Attempts {
  kind: string;
  tried: number;
  failed: number;
}

interface Notes {
  /** All but the code. */
  labels: Labels;
  /** The hashes of its routes, the muted ones too. */
  routes: string[];
  attempts: Attempts[];
}

/** Tells the drills of one Alertmanager from those of another that has the same routes. */
export async function serverOf(spec: EndpointSettings, home: string): Promise<string> {
  const { origin, pathname } = (await resolveEndpoint(spec, home)).url;
  return sha256(origin + pathname.replace(/\/+$/, '')).slice(0, 16);
}

const isOpen = ({ configuration }: Alertmanager, { route }: Fork): boolean =>
  !configuration?.routing.mutingOf(route, Date.now() + route.groupWait.seconds * 1000);

/** What keeps these labels from everybody at this moment. */
function swallowing(server: Alertmanager, labels: Labels, routes: Fork[]): Cause | undefined {
  const silence = server.silences.find(({ condition }) => holds(condition, labels));
  if (silence) {
    const what = `The silence ${shownName(silence.id)} covers the drill, until ${minuteOf(silence.endsAt)}.`;
    return { what, fix: 'Expire or narrow the silence, or wait for its end.' };
  }
  for (const [index, { source, target, equal }] of server.configuration?.inhibitions.entries() ?? []) {
    const inhibits = (other: Labels): boolean =>
      holds(source, other) === true &&
      // Two alerts that each fit both sides do not inhibit one another.
      !(holds(source, labels) && holds(target, other)) &&
      equal.every((name) => labelIn(other, name) === labelIn(labels, name));
    const other = holds(target, labels) && server.firing.find((each) => !each[CODE_LABEL] && inhibits(each));
    if (other) {
      const what = `The alert ${shownName(other.alertname ?? '')} inhibits the drill, by inhibit rule ${index + 1}.`;
      return { what, fix: 'Wait until that alert resolves, or narrow the rule.' };
    }
  }
  if (routes.some((fork) => fork.route.hasIntegration && isOpen(server, fork))) return undefined;
  return { what: "A time interval mutes the drill's route.", fix: "Run the drill within the route's hours." };
}

/** The counters are by receiver only where the server is set to split them. */
function attemptsOn(routes: Fork[], { metrics }: Alertmanager): Attempts[] {
  const receivers = routes.map(({ route }) => route.receiver);
  const sum = (name: string, kind: string): number =>
    (metrics?.(`alertmanager_notification_requests_${name}`) ?? [])
      .filter(
        ({ labels: { integration, receiver_name: to } }) => integration === kind && (!to || receivers.includes(to)),
      )
      .reduce((total, { value }) => total + value, 0);
  const kinds = metrics ? new Set(routes.flatMap(({ way }) => way.integrations)) : [];
  return [...kinds].map((kind) => ({ kind, tried: sum('total', kind), failed: sum('failed_total', kind) }));
}

function failureOf({ kind, tried, failed }: Attempts): Cause {
  const usual = kind === 'email' ? 'a wrong SMTP password or server' : 'a wrong key (HTTP 401) or address';
  return {
    what: `Alertmanager's ${kind} notices failed while the drill was out: ${failed} of ${tried}. That is most often ${usual}.`,
    fix: `Check the credentials and the address in the receiver's ${kind}_configs. Alertmanager's log has the answer that it got.`,
  };
}

export function annotationsOf({ target, code }: Drilling): Labels {
  const isAsked = target.alert_source.some(({ type }) => type === 'person');
  const todo = isAsked
    ? `To show that it reached you, run "smith ack ${code}", or send its run the signal "acknowledge" with ${code} in Temporal's UI.`
    : `You need do nothing. Its code is ${code}.`;
  return {
    summary: `This is a drill, and nothing is broken. Code ${code}`,
    description: `This is the drill ${target.id}, which Smith sent for ${target.owner}. ${todo} It ends by itself.`,
  };
}

const serverNow = (api: Api): number => Date.now() + (api.skewMs() ?? 0);

async function listed(api: Api, code: string): Promise<ListedAlert[]> {
  return (await listAlerts(api, { [CODE_LABEL]: code })).filter(({ labels }) => labels[CODE_LABEL] === code);
}

/** What the server prints of its configuration can leave things out, so it is asked how it has grouped the drill. */
async function confirmOwnGroups(spec: Spec, drilling: Drilling, routeCount: number): Promise<void> {
  for (const deadline = Date.now() + GROUPED_WITHIN_MS; Date.now() < deadline; await sleep(50)) {
    const groups = await listGroups(await openApi(spec, drilling.home), { [CODE_LABEL]: drilling.code });
    const isForDrills = (labels: Record<string, string>): boolean =>
      labels.alertname === NAME || Object.values(labels).some((value) => isFresh(value, drilling));
    if (!groups.every(({ labels }) => isForDrills(labels ?? {})))
      throw new SmithError(
        `Alertmanager gave the drill no group of its own. Add ${CODE_LABEL} to its route's group_by.`,
      );
    if (groups.length > routeCount) break;
    if (groups.length === routeCount) return;
  }
  throw new SmithError(
    'Alertmanager does not show the drill on the routes that were planned. Let Smith read /api/v2/alerts/groups, on one server.',
  );
}

export const alertDrill = drillKind<Spec, Notes>({
  schema,
  skipsRule: true,
  carriesCode: () => true,
  sendSeconds: () => 30,

  async plan(spec, drilling) {
    const server = await readAlertmanager(spec, drilling.home);
    const plan = planAlert(spec.labels, server.configuration, drilling);
    if (plan.refusal !== undefined) throw new SmithError(plan.refusal);
    const obstacle = swallowing(server, plan.labels, plan.routes);
    if (obstacle) throw new SmithError(`${obstacle.what} ${obstacle.fix}`);
    const labels = Object.fromEntries(Object.entries(plan.labels).filter(([name]) => name !== CODE_LABEL));
    const ways = plan.routes.filter((fork) => isOpen(server, fork)).map(({ way }) => way);
    return {
      route: { server: await serverOf(spec, drilling.home), ways },
      notes: { labels, routes: plan.routes.map(({ way }) => way.hash), attempts: attemptsOn(plan.routes, server) },
    };
  },

  async send(spec, drilling, { notes }, ttlSeconds) {
    const api = await openApi(spec, drilling.home);
    // The reply shows the server's clock, by which the alert will end.
    await listed(api, drilling.code);
    const alert = {
      labels: { ...notes.labels, [CODE_LABEL]: drilling.code },
      annotations: annotationsOf(drilling),
      startsAt: iso(serverNow(api)),
      endsAt: iso(serverNow(api) + ttlSeconds * 1000),
    };
    await api.fetch('/api/v2/alerts', { json: [alert] });
    await confirmOwnGroups(spec, drilling, notes.routes.length);
  },

  lasting: {
    expiry: 'by its own endsAt, in Alertmanager',
    isOut: async (spec, { home, code }) => (await listed(await openApi(spec, home), code)).length > 0,

    async end(spec, { home, code }) {
      const api = await openApi(spec, home);
      const ended = (await listed(api, code)).map(({ labels, annotations, startsAt }) => ({
        labels,
        annotations,
        startsAt,
        endsAt: iso(Math.max(serverNow(api), Date.parse(startsAt) + 1)),
      }));
      if (ended.length > 0) await api.fetch('/api/v2/alerts', { json: ended });
    },

    async hazard(spec, drilling, { notes }) {
      const configuration = await readConfiguration(await openApi(spec, drilling.home));
      const plan = planAlert(notes.labels, configuration, drilling);
      const isAsPlanned =
        plan.refusal === undefined &&
        plan.routes.map(({ way }) => way.hash).join() === notes.routes.join() &&
        Object.entries(plan.labels).every(([name, value]) => name === CODE_LABEL || notes.labels[name] === value);
      return isAsPlanned ? undefined : "Alertmanager's routes or inhibit rules changed under the drill. Run it again.";
    },
  },

  async causes(spec, { home, code, target }, { notes }) {
    const server = await readAlertmanager(spec, home);
    const routes = server.configuration?.forks.filter(({ way }) => notes.routes.includes(way.hash)) ?? [];
    if (routes.length === 0) return [];
    const failures = attemptsOn(routes, server).flatMap(({ kind, tried, failed }) => {
      const before = notes.attempts.find((each) => each.kind === kind);
      return before && failed > before.failed
        ? failureOf({ kind, tried: tried - before.tried, failed: failed - before.failed })
        : [];
    });
    const wait = Math.min(...routes.map(({ route }) => route.groupWait.seconds));
    const slow = {
      what: `Its route holds a new alert for ${seconds(wait)} (group_wait).`,
      fix: 'Lower group_wait, or raise alert_sla_seconds.',
    };
    const obstacle = swallowing(server, { ...notes.labels, [CODE_LABEL]: code }, routes);
    return [...failures, ...(obstacle ? [obstacle] : []), ...(wait >= target.alert_sla_seconds ? [slow] : [])];
  },
});
