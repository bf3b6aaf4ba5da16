// This module says beforehand why a Prometheus probe may not do what its author hopes, so that no run has to find out.

import { openApi } from '../../platform/http/api.js';
import type { Flaw } from '../../platform/yaml/problem.js';
import type { ProbeSpec, Target } from '../../shared/target.js';
import { seconds } from '../../shared/text.js';
import type { Context, ProbeRole } from '../source-kind.js';
import { readBasis } from './freshness.js';
import { expressionOf, expressionKey, type PrometheusSpec } from './probe-keys.js';
import { endsInBool, longestWindowSeconds, partsOf, syntaxErrorIn } from './promql.js';

export function prometheusCaveats(spec: PrometheusSpec, target: Target, role: ProbeRole): string[] {
  const window = longestWindowSeconds(expressionOf(spec));
  if (window === 0) return [];
  const looks = `The ${role === 'probe' ? 'probe' : 'service probe'} looks back ${seconds(window)}`;
  const confirming = target.poll_interval_seconds * (target.baseline_samples - 1);
  const caveats = [
    role === 'service_probe' &&
      window > target.min_hold_seconds &&
      `${looks}, which is longer than the fault may last, so it can hide a short outage: shorten the window, raise min_hold_seconds to it, or use a direct check.`,
    role === 'probe' &&
      window > target.detect_sla_seconds &&
      `${looks}, which is longer than the detection SLA of ${seconds(target.detect_sla_seconds)}, so it may turn late: shorten the window, or raise detect_sla_seconds.`,
    window + confirming >= target.restore_timeout_seconds &&
      `${looks}, so it may still show the fault when the ${seconds(target.restore_timeout_seconds)} for confirming recovery are over: shorten the window, or raise restore_timeout_seconds.`,
  ];
  return caveats.filter((caveat) => caveat !== false);
}

/** A selector's labels may hold an address, so only its metric is named. */
const metricOf = (selector: string): string => /^[\w:]+/.exec(selector)?.[0] ?? 'a selector';

export async function prometheusWarnings(spec: PrometheusSpec, { home }: Context): Promise<string[]> {
  const { inputs } = await readBasis(await openApi(spec, home), partsOf(expressionOf(spec)), undefined);
  const warnings = inputs.flatMap(({ selector, count }) => {
    const metric = metricOf(selector);
    if (count === 0)
      return `No series fits ${metric} now. Unless one appears only in trouble, check its name and labels.`;
    return metric.includes(':') && !spec.freshness_query
      ? `${metric} looks like a recording rule, which seems fresh however old its input is. Set freshness_query.`
      : [];
  });
  return [...new Set(warnings)];
}

const isPrometheus = (spec: ProbeSpec | undefined): spec is ProbeSpec & PrometheusSpec =>
  typeof spec === 'object' && spec.type === 'prometheus';

function flawsOf(spec: PrometheusSpec, role: ProbeRole): Flaw[] {
  const keys = spec.dialect === 'metricsql' ? [] : [expressionKey(spec), 'freshness_query' as const];
  const flaws = keys.flatMap((key) => {
    const place = spec[key] && syntaxErrorIn(spec[key]);
    const fix = "Correct it there. If it is VictoriaMetrics' own dialect, add dialect: metricsql.";
    return place ? { path: [role, key], message: `This stops being PromQL at ${place}.`, fix } : [];
  });
  if (!spec.down_when || !endsInBool(spec.down_when)) return flaws;
  const message = 'With bool, a comparison always gives a series, so this is always down.';
  return [...flaws, { path: [role, 'down_when'], message, fix: 'Remove bool.' }];
}

/** For `smith validate`. */
export const promqlMistakes = (target: Target): Flaw[] =>
  (['probe', 'service_probe'] as const).flatMap((role) => {
    const spec = target[role];
    return isPrometheus(spec) ? flawsOf(spec, role) : [];
  });
