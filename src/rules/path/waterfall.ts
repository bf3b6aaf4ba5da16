// This module lays the path of an alert out as the steps of a waterfall, for the report to draw, and draws it in the
// terminal. Each step begins where the one before it ended, so the steps add up to the whole.

import type { AlertPath, FollowedRule, Stages } from '../../evidence/alert-path-schema.js';
import { paint, wrap } from '../../platform/screen.js';
import { oneLine, seconds } from '../../shared/text.js';
import { TRANSIT_SECONDS, written } from './forecast.js';

export interface Step {
  name: string;
  /** Seconds since the fault. */
  from: number;
  to: number;
  /** False where the alert got no further: `to` is then the end of the fault. */
  reached: boolean;
  /** The setting that explains the wait, such as `for: 1m`, or what stopped the alert there. */
  note: string;
}

export interface Waterfall {
  /** From the fault on, as far as the alert got. */
  steps: Step[];
  /** From the restore to the alert's end, if that was seen. */
  resolved: Step | undefined;
  /** Seconds since the fault at which the drawing ends. */
  length: number;
}

const setting = (name: string, value: number | null): string => (value === null ? '' : `${name}: ${written(value)}`);

function stagesAhead({ awaited, stages, sending }: AlertPath, rule: FollowedRule): [keyof Stages, string, string][] {
  const { scrape_s, evaluation_s, for_s, group_wait_s, group_interval_s, query_offset_s } = rule.settings;
  const held = ((stages.delivered ?? stages.restore) - (stages.firing ?? 0)) / 1000;
  const fitsInterval = held <= (group_interval_s ?? 0) + TRANSIT_SECONDS;
  const isPastWait = held > (group_wait_s ?? 0) + TRANSIT_SECONDS;
  const isEarly = stages.delivered !== null && held < (group_wait_s ?? 0) - TRANSIT_SECONDS;
  const waitedForNext = (rule.group_was_open || sending === 'none') && ((isPastWait && fitsInterval) || isEarly);
  const grouping = waitedForNext ? setting('group_interval', group_interval_s) : setting('group_wait', group_wait_s);
  const all: [keyof Stages, string, string][] = [
    ['bad_scrape', 'First bad scrape', setting('scrape_interval', scrape_s)],
    [
      'pending',
      'Pending',
      query_offset_s ? setting('query_offset', query_offset_s) : setting('evaluation_interval', evaluation_s),
    ],
    ['firing', 'Firing', setting('for', for_s)],
    ['at_alertmanager', 'At Alertmanager', rule.blocked?.by ?? ''],
    ['delivered', 'Delivered', grouping],
  ];
  return all.filter(([stage]) => {
    if (stage === 'at_alertmanager' || stage === 'delivered') return awaited.includes(stage);
    return stage !== 'bad_scrape' || stages.bad_scrape !== null || stages.pending === null;
  });
}

/** Undefined where no rule was followed. */
export function waterfallOf(path: AlertPath, slaSeconds: number): Waterfall | undefined {
  const { rule, stages } = path;
  if (!rule) return undefined;
  const since = (at: number): number => Math.max(0, at - stages.fault) / 1000;
  const ahead = stagesAhead(path, rule);
  const steps: Step[] = [];
  for (const [index, [stage, name, note]] of ahead.entries()) {
    const from = steps.at(-1)?.to ?? 0;
    const at = stages[stage];
    // Two sources are read side by side, so Smith can see a notice before it sees the alert that caused it.
    const later = ahead.slice(index + 1).map(([next]) => stages[next] ?? Infinity);
    const to = Math.max(from, since(at === null ? stages.restore : Math.min(at, ...later)));
    steps.push({ name, from, to, reached: at !== null, note });
    if (at === null) break;
  }
  const restored = since(stages.restore);
  const resolved =
    stages.resolved === null || stages.resolved < stages.restore
      ? undefined
      : { name: 'Resolved', from: restored, to: since(stages.resolved), reached: true, note: 'after the restore' };
  return { steps, resolved, length: Math.max(slaSeconds, steps.at(-1)?.to ?? 0, resolved?.to ?? 0) };
}

/** What else the path shows, as sentences. */
export function pathNotes({ rule, missing, others, engine = 'Prometheus' }: AlertPath): string[] {
  const began = others.length > 0 && `Other alerts that began under the fault: ${others.join(', ')}.`;
  const elsewhere =
    missing?.was_listed &&
    `The alert came from a rule that this ${engine} does not have. To follow it, name its server in rule_source.`;
  return [rule?.doubt, elsewhere, began].filter((note) => typeof note === 'string');
}

/** When a step ended, and how long it took. */
export const stepWords = ({ from, to, reached }: Step): { at: string; took: string } =>
  reached ? { at: seconds(to), took: `+${seconds(to - from)}` } : { at: 'never', took: '' };

/** With the labels, a row fits 80 columns. */
const CELLS = 20;
const NAME_WIDTH = 17;

function bar({ from, to, reached }: Step, length: number, slaSeconds: number, isTimed: boolean): string {
  const cellOf = (at: number): number => Math.min(CELLS - 1, Math.floor((at / length) * CELLS));
  const deadline = cellOf(slaSeconds);
  const cells = Array.from({ length: CELLS }, (_, cell) => {
    if (cell < cellOf(from) || cell > cellOf(to)) return paint.dim(cell === deadline ? '│' : '·');
    if (!reached) return paint.red('░');
    return isTimed && to > slaSeconds && cell >= deadline ? paint.red('█') : '█';
  });
  return cells.join('');
}

export function waterfallLines(path: AlertPath, slaSeconds: number): string[] {
  const waterfall = waterfallOf(path, slaSeconds);
  const notes = pathNotes(path).map((note) => wrap(note, 0));
  if (!waterfall || !path.rule) return notes;
  const { steps, resolved, length } = waterfall;
  const rows = [...steps, ...(resolved ? [resolved] : [])].map((step) => {
    const { took, at } = stepWords(step);
    const drawn = bar(step, length, slaSeconds, step !== resolved);
    return `${step.name.padEnd(NAME_WIDTH)}${drawn} ${at.padStart(7)} ${took.padStart(8)}  ${paint.dim(step.note)}`.trimEnd();
  });
  return [
    `${paint.bold(`Path of ${oneLine(path.rule.name)}`)} ${paint.dim(`(│ is the SLA, ${seconds(slaSeconds)})`)}`,
    ...rows,
    ...notes,
  ];
}
