// This module gives the figures and remarks that a record shows beside its verdict.

import type { RunRecord, SignalResult } from '../record.js';
import { plural } from '../text.js';
import type { AlertTrace, Rules, Timeline } from '../timeline.js';
import { skewSentence } from './clock-issues.js';
import { failoverOf, longestPauseMs } from './service.js';
import type { Timing } from './signals.js';

const inSeconds = (ms: number): number => Math.round(ms) / 1000;

export const signalResult = ({ outcome, elapsedMs, resolutionMs }: Timing): SignalResult => ({
  fired: elapsedMs !== null,
  within_sla: outcome === 'in_time',
  elapsed_s: elapsedMs === null ? null : inSeconds(elapsedMs),
  ...(resolutionMs !== undefined && { resolution_s: inSeconds(resolutionMs) }),
});

/** Every source must fire in time, so the slowest one speaks for the list. */
export function alertResult(alerts: { trace: AlertTrace; timing: Timing }[]): RunRecord['alert'] {
  const sources = alerts.map(({ trace, timing }) => ({ source: trace.source, ...signalResult(timing) }));
  const fired = sources.length > 0 && sources.every((source) => source.fired);
  return {
    fired,
    within_sla: fired && sources.every((source) => source.within_sla),
    source: sources.map(({ source }) => source).join(', '),
    elapsed_s: fired ? Math.max(...sources.map((source) => source.elapsed_s ?? 0)) : null,
    sources,
    delivery_checked: alerts.some(({ trace }) => trace.shows_delivery && !trace.pages_nobody),
  };
}

/** `isCovered`: the run watched the service to the end, with no gap. */
export function failoverResult(
  { service, inject_at, restore }: Timeline,
  rules: Rules,
  isCovered: boolean,
): RunRecord['failover'] {
  const hasWindow = inject_at !== null && restore !== null;
  const outcome = hasWindow ? failoverOf(service, rules, inject_at, restore.started_at).outcome : 'in_doubt';
  const held = outcome === 'broken' ? false : (isCovered && outcome === 'held') || null;
  return {
    claimed: rules.expects_failover,
    held: rules.expects_failover ? held : null,
    samples: service.reduce((sum, span) => sum + (span.status === 'unknown' ? 0 : span.reads), 0),
    longest_gap_s: hasWindow ? inSeconds(longestPauseMs(service, inject_at, restore.started_at)) : null,
  };
}

export function caveatsOf(
  { restore, alerts, skews, caveats }: Timeline,
  passed: boolean,
  deliveryChecked: boolean,
): string[] {
  const unpaged = alerts.filter((trace) => trace.pages_nobody);
  const { reads = 0, samples = reads } = restore ?? {};
  return [
    passed && 'Every claimed signal came within its SLA.',
    ...unpaged.map(({ source }) => `The alert fired in ${source} at a low urgency, which pages nobody.`),
    passed && !deliveryChecked && 'Alert delivery not checked: the source shows only that the alert fired.',
    restore?.confirmed &&
      !restore.witnessed &&
      'The probe could not witness the recovery, since it was up before the restore.',
    restore?.confirmed &&
      samples < reads &&
      `The recovery's ${reads} reads of the probe gave ${plural(samples, 'distinct sample')}.`,
    ...skews.map(skewSentence),
    ...caveats,
  ].filter((sentence) => typeof sentence === 'string');
}
