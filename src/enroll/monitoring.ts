// This module reads what a new entry needs from the rule's server and Alertmanager. Only the rule is essential: for any
// interval that a server does not show, the usual default stands in, and a note says so.
import * as z from 'zod';
import { type Api, openApi } from '../platform/http/api.js';
import { checkEndpointWithUrl, endpointFields, type EndpointSettings } from '../platform/http/endpoint.js';
import { Unreadable, Untrusted } from '../platform/http/failure.js';
import { keyOf } from '../platform/yaml/problem.js';
import { check } from '../platform/yaml/schema-check.js';
import { kindOf, ruleSourceSchema } from '../rules/engines/engine-kinds.js';
import type { Labels } from '../rules/engines/engine.js';
import { written } from '../rules/path/forecast.js';
import { readServer, type RuleServer, scanRules, settingsOf } from '../rules/path/target-rules.js';
import { normalised } from '../rules/servers.js';
import { misuse, SmithError } from '../shared/errors.js';
import { type Fields, isFields } from '../shared/json.js';
import { oneLine } from '../shared/text.js';
import { readRouting } from '../sources/alertmanager/calls.js';
import { longestWindowSeconds } from '../sources/prometheus/promql.js';
import { nearestName, shownName } from '../sources/safe-names.js';
import type { Intervals } from './new-entry.js';
import { type ChosenAlert, type PossibleAlert, possibleAlert } from './pick-alert.js';
import { readPossibleSeries } from './rule-series.js';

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
  throw misuse(`${flag}${key && key !== 'url' ? ` (${key})` : ''}: ${flaw?.message} ${flaw?.fix}`);
}

/** Any other trouble with the server shows where it is read. */
export async function isUntrusted(server: Server): Promise<boolean> {
  try {
    const { url = '', url_env = '' } = server.settings;
    if (/^https:/i.test(url || (process.env[url_env] ?? ''))) await (await server.open()).fetch('');
    return false;
  } catch (error) {
    return error instanceof Untrusted;
  }
}

/** How to give `enroll` the key that a failure names. `source` is the target's key for that server. */
export function flagHint(detail: string, source: string): string {
  if (/credentials/.test(detail)) return ` A token goes in a variable: --key ${source}.token_env=NAME.`;
  return /ca_file/.test(detail) ? ` A CA's PEM file goes in --key ${source}.ca_file=FILE.` : '';
}

/** The server of the rules: the `rule_source` that `--key` or the registry's defaults give, or else Prometheus. */
export function rulesAt({ settings }: Server, declared: unknown, home: string): Promise<RuleServer> {
  const checked = declared === undefined ? undefined : check(ruleSourceSchema, declared);
  if (checked?.ok === false) throw misuse(`--key rule_source: ${checked.flaws[0]?.message} ${checked.flaws[0]?.fix}`);
  const source = checked ? { datasource: settings, ...checked.value } : { ...settings, type: 'prometheus' };
  return asking(kindOf(source).title, checked ? 'rule_source' : 'probe', () => readServer(source, home));
}

async function asking<T>(title: string, key: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    throw new SmithError(`${title} ${error.message}.${flagHint(error.message, key)}`);
  }
}

export async function possibleAlerts(server: RuleServer, name: string, home: string): Promise<PossibleAlert[]> {
  const rules = server.rules.filter((rule) => rule.name === name);
  const [first] = rules;
  if (!first) {
    const meant = nearestName(name, server.rules);
    const fix = meant ? `Did you mean ${meant}?` : '"smith coverage --prometheus URL" lists its rules.';
    throw misuse(oneLine(`${server.title} has no alerting rule ${oneLine(name, 100)}. ${fix}`));
  }
  const alerts = await asking('Prometheus', 'probe', async () => {
    const data = await server.engine.data();
    if (!data)
      throw misuse(
        `${server.title} runs no query for Smith, so no probe can be made of its rule. Write the entry by hand.`,
      );
    const each = rules.map(async (rule) =>
      (await readPossibleSeries(data, rule.expression)).map((labels) => possibleAlert(rule, labels)),
    );
    return (await Promise.all(each)).flat();
  });
  if (alerts.length > 0) return alerts;
  const [flaw] = (await scanRules([first], { source: server.source }, { home })).of(first)?.flaws ?? [];
  throw misuse(
    `The expression of ${oneLine(name, 100)} finds no series now, so no probe made from it could show a healthy start. ` +
      (flaw?.stage === 'firing' ? flaw.message : 'Check that its metrics exist and that their targets are scraped.'),
  );
}

/** Servers that share an Alertmanager are told apart by these. A replica's label is dropped on the way there. */
export const serverLabels = ({ sending }: RuleServer): Labels =>
  Object.fromEntries(
    Object.entries(sending.externalLabels ?? {}).filter(([name, value]) => value && !/replica|^__/i.test(name)),
  );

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
    notes.push(
      `Alertmanager ${error.message}. The route is unknown, ${assumed}${flagHint(error.message, 'alert_source')}`,
    );
  }
  return USUAL.group_wait_s;
}

export async function readIntervals(
  server: RuleServer,
  alertmanager: Server,
  { rule, series, match }: ChosenAlert,
  home: string,
): Promise<{ intervals: Intervals; notes: string[] }> {
  const found = (await scanRules([rule], { source: server.source, alertmanager: alertmanager.settings }, { home })).of(
    rule,
  );
  const { scrape_s, scrape_timeout_s, evaluation_s, for_s, query_offset_s = 0 } = settingsOf(rule, found, undefined);
  // The scan speaks of all the rule's alerts, and `groupWait` of this one's route.
  const notes = (found?.flaws ?? []).flatMap(({ code, message }) =>
    code === 'routed_to_nobody' ? [] : `${shownName(rule.name)}: ${message}`,
  );
  if (scrape_s === null)
    notes.push(
      `${server.title} does not show how often it scrapes, so the SLAs assume every ${written(USUAL.scrape_s)}.`,
    );
  const intervals = {
    scrape_s: scrape_s ?? USUAL.scrape_s,
    scrape_timeout_s: scrape_timeout_s ?? USUAL.scrape_timeout_s,
    window_s: longestWindowSeconds(rule.expression),
    query_offset_s,
    evaluation_s,
    for_s,
    group_wait_s: await groupWait(alertmanager, server.sent({ ...series, ...match }), notes),
  };
  return { intervals, notes };
}
