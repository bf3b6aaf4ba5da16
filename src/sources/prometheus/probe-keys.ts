// This module holds the keys of a Prometheus probe.

import * as z from 'zod';
import { checkEndpointWithUrl, endpointFields } from '../../platform/http/endpoint.js';
import { choice, text } from '../../platform/yaml/fields.js';
import { selectorsIn, syntaxErrorIn } from './promql.js';

const fields = z.strictObject({
  type: z.literal('prometheus'),
  ...endpointFields,
  query: text().optional().describe('PromQL for health, from 0 to 1. Write comparisons with bool.'),
  down_when: text().optional().describe("In place of query: an alert's expression, as in its rule."),
  when_absent: choice(['unknown', 'down']).optional().describe('What a vanished series means. Default: unknown.'),
  freshness_query: text().optional().describe('When the samples were made, in epoch seconds.'),
  dialect: choice(['promql', 'metricsql']).optional().describe('With metricsql, validate skips the syntax check.'),
});

export type PrometheusSpec = z.output<typeof fields>;

export const expressionKey = (spec: PrometheusSpec): 'query' | 'down_when' => (spec.down_when ? 'down_when' : 'query');
export const expressionOf = (spec: PrometheusSpec): string => spec[expressionKey(spec)] ?? '';

function checkExpression(spec: PrometheusSpec, context: z.RefinementCtx): void {
  const refuse = (key: string, message: string): void => context.addIssue({ code: 'custom', path: [key], message });
  const expression = expressionOf(spec);
  if (spec.query && spec.down_when) return refuse('down_when', 'cannot be set beside query. Keep one of them');
  if (!expression)
    return context.addIssue({
      code: 'custom',
      message: "needs query, which is 1 when healthy, or an alert's expression as down_when",
    });
  // A syntax error is only warned of, since the server may know a syntax that Smith does not.
  if (spec.freshness_query || selectorsIn(expression).length > 0 || syntaxErrorIn(expression)) return;
  refuse(
    expressionKey(spec),
    "does not show when its samples were scraped. Add a freshness_query, such as timestamp(up{job='proxy'})",
  );
}

export const prometheusSchema = fields.superRefine(checkEndpointWithUrl).superRefine(checkExpression);
