// This module tells a run's steps in words, a line for each.
import type { Answering } from '../../domain/answers.js';
import { announcement } from '../../domain/messages.js';
import type { Phase, RunStatus } from '../../domain/run.js';
import { oneLine, plural, seconds } from '../../domain/text.js';
import { paint } from './screen.js';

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
  const news = (text: string): string => `  ${oneLine(text)}`;
  return [
    step(`Run ${run_id}`),
    link && news(link),
    step(
      `Taking the baseline: ${plural(card.baseline_samples, 'sample')}, ${seconds(card.poll_interval_seconds)} apart`,
    ),
    !game_day && announced === 'slack' && step('Announced in Slack'),
    !game_day &&
      announced === 'printed_only' &&
      `${step('Slack is not set up, so the announcement is only printed')}\n${quoted(announcement(card))}`,
    phase === 'awaiting_approval' && step(`Waiting for approval: ${howToApprove(status)}`),
    !game_day &&
      status.approved_by &&
      step(`Approved by ${status.approved_by}; checking the gates and the baseline again`),
    (phase === 'injecting' || fault_at !== null) && step(`Injecting ${card.inject_action}`),
    detected_at !== null && news(`The probe turned ${after(detected_at)}`),
    ...status.alerted_at.map(
      (at, index) => at !== null && news(`The alert reached the ${card.alert_sources[index]} source ${after(at)}`),
    ),
    fault_at !== null &&
      AFTER_INJECT.includes(phase) &&
      step(`Restoring with ${card.restore_action}, and confirming recovery`),
  ].filter((line) => typeof line === 'string');
}
