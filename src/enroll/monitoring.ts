// This module reads what a new entry needs from Prometheus and Alertmanager. Only the rule is essential: for any
// interval that a server does not show, the usual default stands in, and a note says so.
import * as z from 'zod';
import { nearestName } from '../adapters/alerting/names.js';
import { type Labels, readRules, type Rule } from '../adapters/alerting/rules.js';
import { readExternalLabels, readScrapeTimes } from '../adapters/alerting/scrapes.js';
import { readPossibleSeries } from '../adapters/alerting/series.js';
import { normalised } from '../adapters/alerting/servers.js';
import { check } from '../adapters/config/check.js';
import { keyOf } from '../adapters/config/problem.js';
import { type Api, openApi } from '../adapters/http/api.js';
import { checkEndpointWithUrl, endpointFields, type EndpointSettings } from '../adapters/http/settings.js';
import { readRouting } from '../adapters/sources/alertmanager-api.js';
import { longestWindowSeconds } from '../adapters/sources/promql-parts.js';
import { Unreadable } from '../adapters/sources/unreadable.js';
import { written } from '../domain/alert-path/forecast.js';
import { SmithError } from '../domain/errors.js';
import { type Fields, isFields } from '../domain/json.js';
import { oneLine } from '../domain/text.js';
import { type ChosenAlert, type PossibleAlert, possibleAlert } from './alerts.js';
import { usage } from './request.js';
import type { Intervals } from './timing.js';

/** The defaults of Prometheus and of Alertmanager. */
const USUAL = { scrape_s: 60, scrape_timeout_s: 10, group_wait_s: 30 };

const endpointSchema = z.object(endpointFields).superRefine(checkEndpointWithUrl);

export interface Server {
  /** How to reach it, as it goes into the entry. */
  settings: EndpointSettings;
  open(): Promise<Api>;
}

/** `known` are the registry's sources of that type. One with the same address lends its credentials and proxy. */
export function serverAt(flag: string, url: string | undefined, known: Fields[], keys: unknown, home: string): Server {
  const same = known.find((spec) => url !== undefined && normalised(String(spec.url)) === normalised(url));
  const checked = check(endpointSchema, { ...same, ...(url && { url }), ...(isFields(keys) && keys) });
  if (checked.ok) return { settings: checked.value, open: () => openApi(checked.value, home) };
  const [flaw] = checked.flaws;
  const key = keyOf(flaw?.path ?? []);
  throw usage(`${flag}${key && key !== 'url' ? ` (${key})` : ''}: ${flaw?.message} ${flaw?.fix}`);
}

async function fromPrometheus<T>(server: Server, read: (api: Api) => Promise<T>): Promise<T> {
  try {
    return await read(await server.open());
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    const login = /credentials/.test(error.message) ? ' A token goes in a variable: --key probe.token_env=NAME.' : '';
    throw new SmithError(`Prometheus ${error.message}.${login}`);
  }
}

export const allRules = (prometheus: Server): Promise<Rule[]> => fromPrometheus(prometheus, readRules);

async function rulesNamed(prometheus: Server, name: string): Promise<Rule[]> {
  const rules = await fromPrometheus(prometheus, (api) => readRules(api, name));
  if (rules.length > 0) return rules;
  const meant = nearestName(name, await allRules(prometheus));
  const fix = meant ? `Did you mean ${meant}?` : '"smith coverage --prometheus URL" lists its rules.';
  throw usage(oneLine(`Prometheus has no alerting rule ${oneLine(name, 100)}. ${fix}`));
}

export async function possibleAlerts(prometheus: Server, name: string): Promise<PossibleAlert[]> {
  const alerts: PossibleAlert[] = [];
  for (const rule of await rulesNamed(prometheus, name)) {
    const series = await fromPrometheus(prometheus, (api) => readPossibleSeries(api, rule.expression));
    alerts.push(...series.map((labels) => possibleAlert(rule, labels)));
  }
  if (alerts.length > 0) return alerts;
  throw usage(
    `The expression of ${oneLine(name, 100)} finds no series now, so no probe made from it could show a healthy start. ` +
      'Check that its metrics exist and that their targets are scraped.',
  );
}

/** Servers that share an Alertmanager are told apart by these. A replica's label is dropped on the way there. */
export async function serverLabels(prometheus: Server): Promise<Labels> {
  const labels = Object.entries(await fromPrometheus(prometheus, readExternalLabels));
  return Object.fromEntries(labels.filter(([name, value]) => value && !/replica|^__/i.test(name)));
}

async function groupWait(alertmanager: Server, labels: Labels, notes: string[]): Promise<number> {
  const assumed = `so the alert SLA assumes a group_wait of ${written(USUAL.group_wait_s)}.`;
  try {
    const routes = (await readRouting(await alertmanager.open()))?.routesFor(labels);
    const telling = routes?.filter(({ hasIntegration }) => hasIntegration);
    if (telling?.length) return Math.min(...telling.map((route) => route.groupWait.seconds));
    notes.push(
      routes
        ? 'Alertmanager routes this alert to a receiver that tells nobody, so a run will FAIL until that is mended.'
        : `Alertmanager does not show this alert's route, ${assumed}`,
    );
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    notes.push(`Alertmanager ${error.message}, ${assumed}`);
  }
  return USUAL.group_wait_s;
}

export async function readIntervals(
  { prometheus, alertmanager }: { prometheus: Server; alertmanager: Server },
  { rule, series, match }: ChosenAlert,
): Promise<{ intervals: Intervals; notes: string[] }> {
  const notes: string[] = [];
  const scrapes = await fromPrometheus(prometheus, (api) => readScrapeTimes(api, rule.expression));
  if (scrapes.scrape_s === null) {
    notes.push(`Prometheus does not show how often it scrapes, so the SLAs assume every ${written(USUAL.scrape_s)}.`);
  }
  const intervals = {
    scrape_s: scrapes.scrape_s ?? USUAL.scrape_s,
    scrape_timeout_s: scrapes.scrape_timeout_s ?? USUAL.scrape_timeout_s,
    window_s: longestWindowSeconds(rule.expression),
    evaluation_s: rule.evaluationSeconds || USUAL.scrape_s,
    for_s: rule.forSeconds,
    group_wait_s: await groupWait(alertmanager, { ...series, ...match }, notes),
  };
  return { intervals, notes };
}
