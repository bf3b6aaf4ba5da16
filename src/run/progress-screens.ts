// This module draws a run that is under way, for the terminal: its steps, and the clocks against each SLA.

import type { Answering } from '../approvals/terms.js';
import { paint } from '../platform/screen.js';
import { oneLine, plural, seconds } from '../shared/text.js';
import { announcement } from './messages.js';
import type { Phase, RunStatus } from './run-request.js';

const AFTER_INJECT: Phase[] = ['restoring', 'recording', 'done'];

export const quoted = (text: string): string =>
  text
    .split('\n')
    .map((line) => `  ${paint.dim('│')} ${oneLine(line)}`)
    .join('\n');

export const howToApprove = ({ to_sign }: Answering): string =>
  to_sign
    ? '"smith approve", signed with a second person\'s key'
    : `"smith approve", or the signal "approve" in Temporal's UI`;

/** What the run has done or is about to do, in order. A phase too short to be seen still leaves its line. */
export function narration(status: RunStatus): string[] {
  const { phase, fault_at, detected_at, announced, link, run_id, game_day } = status;
  const card = status.preflight?.card;
  if (!card || status.preflight?.refusal) return [];
  const after = (at: number): string => `after ${seconds(Math.max(0, at - (fault_at ?? at)) / 1000)}`;
  const step = (text: string): string => `${paint.cyan('→')} ${oneLine(text)}`;
  const samples = `${plural(card.baseline_samples, 'sample')}, ${seconds(card.poll_interval_seconds)} apart`;
  const news = (text: string): string => `  ${oneLine(text)}`;
  const isEvent = card.drill !== undefined && !card.skips_rule;
  return [
    step(`Run ${run_id}`),
    link && news(link),
    !card.zone && step(`Taking the baseline: ${samples}`),
    !game_day && announced === 'slack' && step('Announced in Slack'),
    !game_day &&
      announced === 'printed_only' &&
      `${step('Slack is not set up, so the announcement is only printed')}\n${quoted(announcement(card))}`,
    phase === 'awaiting_approval' && step(`Waiting for approval: ${howToApprove(status)}`),
    !game_day &&
      status.approved_by &&
      step(`Approved by ${status.approved_by}; checking the gates ${card.zone ? '' : 'and the baseline '}again`),
    card.zone &&
      (phase === 'baseline' || fault_at !== null) &&
      step(`The zone ${card.zone} takes the baseline: ${samples}`),
    (phase === 'injecting' || fault_at !== null) &&
      step(`${card.drill ? 'Sending' : 'Injecting'} ${card.inject_action}`),
    fault_at !== null && detected_at !== null && news(`The probe turned ${after(detected_at)}`),
    ...status.alerted_at.map(
      (at, index) =>
        at !== null &&
        (fault_at !== null || !isEvent) &&
        news(`The ${isEvent ? 'event' : 'alert'} reached the ${card.alert_sources[index]} source ${after(at)}`),
    ),
    fault_at !== null &&
      AFTER_INJECT.includes(phase) &&
      !isEvent &&
      step(`Restoring with ${card.restore_action}, and confirming recovery`),
  ].filter((line) => typeof line === 'string');
}

const BAR = 24;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';

function clock(label: string, faultAt: number, seenAt: number | null, slaSeconds: number, now: number): string {
  const elapsed = Math.max(0, (seenAt ?? now) - faultAt) / 1000;
  const isLate = elapsed > slaSeconds;
  const filled = Math.min(BAR, Math.round((BAR * elapsed) / slaSeconds));
  const colour = isLate ? paint.red : seenAt === null ? paint.cyan : paint.green;
  const state = seenAt === null ? (isLate ? '✗ overdue' : 'waiting') : isLate ? '✗ late' : '✓ seen';
  const bar = colour('█'.repeat(filled)) + paint.dim('░'.repeat(BAR - filled));
  return `  ${oneLine(label, 20).padEnd(21)}${bar} ${elapsed.toFixed(1).padStart(5)} / ${seconds(slaSeconds)}  ${colour(state)}`;
}

/** The phase, and while the fault is live a bar for each SLA. */
export function clockLines(
  { phase, since, fault_at, detected_at, alerted_at, preflight }: RunStatus,
  now: number,
): string[] {
  const spinner = SPINNER[Math.floor(now / 100) % SPINNER.length];
  const heading = `${paint.cyan(spinner)} ${paint.bold(phase.replace('_', ' '))} ${paint.dim(`${Math.max(0, (now - since) / 1000).toFixed(0)} s`)}`;
  const card = preflight?.card;
  if (phase !== 'observing' || fault_at === null || !card) return [heading];
  return [
    heading,
    ...(card.drill ? [] : [clock('detection', fault_at, detected_at, card.detect_sla_seconds, now)]),
    ...card.alert_sources.map((source, index) =>
      clock(`alert: ${source}`, fault_at, alerted_at[index] ?? null, card.alert_sla_seconds, now),
    ),
  ];
}
