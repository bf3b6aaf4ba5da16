// This module draws one run's timeline: the fault, the probes, the alerts, the SLAs and the restore.
import { alertTiming } from '../../claims/alert.js';
import type { FaultWindow } from '../../claims/claim.js';
import { detectionTiming } from '../../claims/detection.js';
import type { Timing } from '../../claims/signal.js';
import { isTurned } from '../../claims/spans.js';
import type { Span } from '../../claims/timeline.js';
import type { RunRecord } from '../../evidence/record.js';
import { plural, seconds } from '../../shared/text.js';
import { type Markup, markup, percent, type Sign } from './html.js';

// Each lane is an SVG whose x values are percentages, so it fits any width and its text keeps its size.

const MIDDLE = 20;
const THICKNESS = { up: 3, degraded: 8, down: 14, unknown: 8, fault: 10, restore: 9, overdue: 14, wait: 1.5 };
type Stroke = keyof typeof THICKNESS;

/** A long restore is cut off at this share of the rest, so that it cannot squeeze the signals. */
const RESTORE_ROOM = 0.3;
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];

interface Scale extends FaultWindow {
  lastAt: number;
  /** From 0 to 1. */
  place(at: number): number;
}

interface Lane {
  name: string;
  drawing: Markup;
  result: string;
  sign?: Sign;
}

function scaleOf({ timeline, rules }: RunRecord, injectAt: number): Scale {
  const { fault_at, restore, service } = timeline;
  const faultAt = fault_at ?? injectAt;
  const endAt = restore?.started_at ?? service.at(-1)?.to ?? faultAt;
  const slaMs = fault_at === null ? 0 : Math.max(rules.detect_sla_seconds, rules.alert_sla_seconds) * 1000;
  const watchedMs = Math.max(endAt, faultAt + slaMs, injectAt + 100) - injectAt;
  const restoredMs = Math.min((restore?.finished_at ?? 0) - injectAt, watchedMs * (1 + RESTORE_ROOM));
  const lengthMs = Math.max(watchedMs, restoredMs) * 1.03;
  const place = (at: number): number => Math.min(1, Math.max(0, (at - injectAt) / lengthMs));
  return { injectAt, faultAt, sureAt: timeline.fault_sure_at ?? faultAt, endAt, lastAt: injectAt + lengthMs, place };
}

function bar(stroke: Stroke, scale: Scale, from: number, to: number): Markup {
  const [x, height] = [scale.place(from), THICKNESS[stroke]];
  const width = percent(Math.max(scale.place(to) - x, 0.005));
  return markup`<rect class="${stroke}" x="${percent(x)}" y="${MIDDLE - height / 2}" width="${width}" height="${height}"/>`;
}

const pin = (sign: Sign, scale: Scale, at: number): Markup =>
  markup`<circle class="halo" cx="${percent(scale.place(at))}" cy="${MIDDLE}" r="11"/>
    <use class="${sign}" href="#${sign}" x="${percent(scale.place(at))}" y="${MIDDLE}"/>`;

/** A status holds until the next read that differs. */
const statusBars = (spans: Span[], scale: Scale): Markup[] =>
  spans.map((span, index) => bar(span.status, scale, span.from, spans[index + 1]?.from ?? span.to));

function signalLane(name: string, under: Markup[], timing: Timing, slaSeconds: number, scale: Scale): Lane {
  const { outcome, elapsedMs } = timing;
  const deadline = scale.faultAt + slaSeconds * 1000;
  const at = elapsedMs === null ? scale.endAt : scale.faultAt + elapsedMs;
  const took = seconds((elapsedMs ?? 0) / 1000);
  const { sign, result } = (
    {
      in_time: { sign: 'good', result: `${took}, in time` },
      late: { sign: 'warn', result: `${took}, ${seconds((at - deadline) / 1000)} late` },
      never: { sign: 'bad', result: 'Never came' },
      open: { sign: 'unsure', result: elapsedMs === null ? 'Not settled' : `${took}, not settled` },
    } as const
  )[outcome];
  const x = percent(scale.place(deadline));
  const side = scale.place(deadline) > 0.3 ? 'before' : 'after';
  const drawing = markup`<line class="guide" x2="${x}" y1="${MIDDLE}" y2="${MIDDLE}"/>
    ${under}${(outcome === 'late' || outcome === 'never') && bar('overdue', scale, deadline, at)}
    <line class="deadline" x1="${x}" x2="${x}" y1="1" y2="31"/>
    <text class="${side}" x="${x}" dx="${side === 'before' ? -5 : 5}" y="9">SLA ${seconds(slaSeconds)}</text>
    ${pin(sign, scale, at)}`;
  return { name, drawing, result, sign };
}

function signalLanes({ timeline, rules }: RunRecord, scale: Scale): Lane[] {
  if (timeline.fault_at === null || !timeline.restore) return [];
  const { detect_sla_seconds: detectSla, alert_sla_seconds: alertSla } = rules;
  const detection = detectionTiming(timeline.probe, scale, rules);
  return [
    ...(rules.drill ? [] : [signalLane('Probe', statusBars(timeline.probe, scale), detection, detectSla, scale)]),
    ...timeline.alerts.map((trace) => {
      const waiting = bar('wait', scale, scale.faultAt, Math.min(trace.seen_at ?? Infinity, scale.endAt));
      return signalLane(`Alert: ${trace.source}`, [waiting], alertTiming(trace, scale, alertSla), alertSla, scale);
    }),
  ];
}

function faultLane({ timeline: { restore }, drill }: RunRecord, scale: Scale): Lane {
  const [name, ended] = drill ? ['Drill', 'Ended'] : ['Fault', 'Undone'];
  const drawing = markup`${bar('fault', scale, scale.injectAt, scale.endAt)}
    ${restore && bar('restore', scale, restore.started_at, restore.finished_at)}`;
  if (restore?.confirmed) {
    return { name, drawing, result: `${ended} after ${seconds((scale.endAt - scale.faultAt) / 1000)}` };
  }
  const unconfirmed = pin('bad', scale, restore?.finished_at ?? scale.endAt);
  return { name, drawing: markup`${drawing}${unconfirmed}`, result: 'Recovery not confirmed', sign: 'bad' };
}

function serviceLanes({ timeline: { service, must_deny }, failover, rules }: RunRecord, scale: Scale): Lane[] {
  if (rules.drill?.watches_service === false) return [];
  const lane = (name: string, spans: Span[], result: string, sign?: Sign): Lane => {
    const broke = sign === 'bad' && spans.find(isTurned);
    return {
      name,
      result,
      sign,
      drawing: markup`${statusBars(spans, scale)}${broke && pin('bad', scale, broke.from)}`,
    };
  };
  const worst = service.find(({ status }) => status === 'down') ?? service.find(isTurned);
  const outcome = (): [string, Sign?] => {
    if (failover.held) return ['Failover held', 'good'];
    if (worst) return [failover.claimed ? 'Failover broke' : `Was ${worst.status}`, 'bad'];
    return failover.claimed ? ['Not settled', 'unsure'] : [`Up in ${plural(failover.samples, 'sample')}`];
  };
  const denial = (): [string, Sign?] => {
    if (must_deny.some(isTurned)) return ['Got through', 'bad'];
    return must_deny.some(({ status }) => status === 'up') ? ['Denied', 'good'] : ['Not settled', 'unsure'];
  };
  return [
    lane('Service', service, ...outcome()),
    ...(rules.must_deny ? [lane('Must deny', must_deny, ...denial())] : []),
  ];
}

function axis(scale: Scale): Markup {
  const length = (scale.lastAt - scale.faultAt) / 1000;
  const step = TICK_SECONDS.find((candidate) => length / candidate <= 6) ?? Math.ceil(length / 6);
  const ticks = Array.from({ length: Math.floor(length / step) + 1 }, (_, index) => {
    const x = percent(scale.place(scale.faultAt + index * step * 1000));
    return markup`<line x1="${x}" x2="${x}" y2="4"/><text x="${x}" y="16">${index === 0 ? '0' : seconds(index * step)}</text>`;
  });
  return markup`<div class="lane axis"><svg aria-hidden="true"><line x2="100%"/>${ticks}</svg></div>`;
}

/** Null when nothing was injected. Each lane's result is text too, for those who cannot see the drawing. */
export function drawTimeline(record: RunRecord): Markup | null {
  if (record.timeline.inject_at === null) return null;
  const scale = scaleOf(record, record.timeline.inject_at);
  const lanes = [faultLane(record, scale), ...signalLanes(record, scale), ...serviceLanes(record, scale)].map(
    ({ name, drawing, result, sign }) => markup`
      <div class="lane">
        <span>${name}</span>
        <svg aria-hidden="true"><rect class="live" width="${percent(scale.place(scale.endAt))}" height="100%"/>${drawing}</svg>
        <span class="result ${sign}">${result}</span>
      </div>`,
  );
  return markup`<figure class="timeline">${lanes}${axis(scale)}</figure>`;
}

const KEY: [Stroke, string][] = [
  ['fault', 'fault live'],
  ['restore', 'restoring'],
  ['up', 'up'],
  ['degraded', 'degraded'],
  ['down', 'down'],
  ['unknown', 'unknown'],
  ['overdue', 'past the SLA'],
];

export const TIMELINE_KEY = markup`<p class="key">${KEY.map(
  ([stroke, meaning]) =>
    markup`<span><svg aria-hidden="true"><rect class="${stroke}" x="1" y="${8 - THICKNESS[stroke] / 2}" width="22" height="${THICKNESS[stroke]}"/></svg>${meaning}</span>`,
)}</p>`;
