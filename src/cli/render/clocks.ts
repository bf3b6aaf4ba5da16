// This module draws the clocks that tick against each SLA while a fault is live.
import type { RunStatus } from '../../domain/run.js';
import { oneLine, seconds } from '../../domain/text.js';
import { paint } from './screen.js';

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
    clock('detection', fault_at, detected_at, card.detect_sla_seconds, now),
    ...card.alert_sources.map((source, index) =>
      clock(`alert: ${source}`, fault_at, alerted_at[index] ?? null, card.alert_sla_seconds, now),
    ),
  ];
}
