// This module reads the alerting rules of a Prometheus server, and gives each an identity and a hash. Expressions and
// labels can hold addresses, so only a rule's name, group, place and hash may go into a record.

import * as z from 'zod';
import { sha256 } from '../files/digest.js';
import type { Api, Query } from '../http/api.js';

export type Labels = Record<string, string>;

const labelsShape = z
  .record(z.string(), z.string())
  .nullish()
  .transform((labels): Labels => labels ?? {});
const time = z.string().transform((text) => Date.parse(text));

const alertShape = z.object({ labels: labelsShape, state: z.string(), activeAt: time.nullish() });
const ruleShape = z.object({
  type: z.string(),
  name: z.string(),
  query: z.string(),
  duration: z.number().default(0),
  keepFiringFor: z.number().default(0),
  labels: labelsShape,
  health: z.string().optional(),
  lastEvaluation: time.nullish(),
  alerts: z.array(alertShape).nullish(),
});
const groupShape = z.object({ name: z.string(), interval: z.number(), rules: z.array(ruleShape).nullish() });
const rulesReply = z.object({ data: z.object({ groups: z.array(groupShape).nullish() }) });
const alertsReply = z.object({ data: z.object({ alerts: z.array(alertShape).nullish() }) });

/** One pending or firing instance of a rule. `activeAt` is when it began to pend, in epoch ms on the server's clock. */
export type ActiveAlert = z.output<typeof alertShape>;

export interface Rule {
  name: string;
  group: string;
  /** Which of the rules with this name and group it is, from 0. With those two, it names the rule across edits. */
  place: number;
  /** Covers all that decides whether, when and to whom it fires. Annotations are left out. */
  hash: string;
  expression: string;
  /** As written, so a value may be a template. */
  labels: Labels;
  forSeconds: number;
  keepFiringSeconds: number;
  evaluationSeconds: number;
  /** False if its last evaluation failed. */
  healthy: boolean;
  /** Epoch ms on the server's clock. */
  evaluatedAt: number | null;
  alerts: ActiveAlert[];
}

function ruleFrom(rule: z.output<typeof ruleShape>, group: z.output<typeof groupShape>, place: number): Rule {
  const { name, query, duration, keepFiringFor, labels } = rule;
  const sortedLabels = Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1));
  return {
    name,
    group: group.name,
    place,
    hash: sha256(JSON.stringify([name, query, duration, keepFiringFor, sortedLabels, group.interval])),
    expression: query,
    labels,
    forSeconds: duration,
    keepFiringSeconds: keepFiringFor,
    evaluationSeconds: group.interval,
    healthy: rule.health !== 'err',
    evaluatedAt: rule.lastEvaluation ?? null,
    alerts: rule.alerts ?? [],
  };
}

/** The server's alerting rules in its own order, or only those with this name. Throws `Unreadable`. */
export async function readRules(api: Api, name?: string): Promise<Rule[]> {
  const query: Query = [['type', 'alert']];
  if (name !== undefined) query.push(['rule_name[]', name]);
  const { data } = await api.json('/api/v1/rules', rulesReply, { query });
  const counts = new Map<string, number>();
  return (data.groups ?? []).flatMap((group) =>
    (group.rules ?? [])
      // Older servers ignore the filters.
      .filter((rule) => rule.type === 'alerting' && (name === undefined || rule.name === name))
      .map((rule) => {
        const key = JSON.stringify([group.name, rule.name]);
        const place = counts.get(key) ?? 0;
        counts.set(key, place + 1);
        return ruleFrom(rule, group, place);
      }),
  );
}

/** Every pending or firing alert. This is a far smaller reply than the rules, but does not say which rule raised one. */
export async function readActiveAlerts(api: Api): Promise<ActiveAlert[]> {
  return (await api.json('/api/v1/alerts', alertsReply)).data.alerts ?? [];
}

/** The labels that every alert of the rule carries, whatever its series. */
export function fixedLabels({ name, labels }: Rule): Labels {
  return {
    ...Object.fromEntries(Object.entries(labels).filter(([, value]) => !value.includes('{{'))),
    alertname: name,
  };
}

/** Whether an alert of the rule could have these labels. Those that it does not fix may come from its series. */
export function couldRaise(rule: Rule, wanted: Labels): boolean {
  return Object.entries(fixedLabels(rule)).every(([label, value]) => (wanted[label] ?? value) === value);
}
