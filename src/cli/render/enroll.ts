// This module says what `smith enroll` wrote, and who must do what next. It shows no address and no label's value.
import type { Line } from '../../adapters/config/entry-text.js';
import type { Target } from '../../domain/target.js';
import { seconds } from '../../domain/text.js';
import type { ChosenAlert } from '../../enroll/alerts.js';
import { fields, paint, screen, warning, wrap } from './screen.js';

export interface Enrolled {
  target: string;
  file: string;
  owner: string;
  rule: string;
  fault: string;
  /** The names of the labels in the alert's `match`. */
  labels: string[];
  detect_sla_seconds: number;
  alert_sla_seconds: number;
  max_duration_seconds: number;
  assumed: Record<string, unknown>;
  notes: string[];
}

export function enrolled(target: Target, alert: ChosenAlert, assumed: Line[], notes: string[], file: string): Enrolled {
  const { id, owner, inject, detect_sla_seconds, alert_sla_seconds, max_duration_seconds } = target;
  return {
    target: id,
    file,
    owner,
    rule: alert.rule.name,
    fault: inject.name,
    labels: Object.keys(alert.match),
    detect_sla_seconds,
    alert_sla_seconds,
    max_duration_seconds,
    assumed: Object.fromEntries(assumed.map(({ key, value }) => [key, value])),
    notes,
  };
}

export function renderEnrolled(result: Enrolled): string {
  const { target, file, owner } = result;
  const assumed = Object.entries(result.assumed).map(([key, value]) => `${key}: ${String(value)}`);
  const steps = [
    `You: read the entry${assumed.length > 0 ? ', correct what was assumed,' : ''} and set enabled: true. "smith doctor ${target}" checks it.`,
    `${owner}: review it, and set owner_signoff: true.`,
    `Anybody: "smith dry-run ${target}", and then "smith run ${target}".`,
  ];
  return screen(
    `Enroll: ${target}`,
    fields([
      ['Added to', file],
      ['Fault', result.fault],
      ['Alert', `${result.rule}, matched by ${result.labels.join(', ')}`],
      ['Detection SLA', seconds(result.detect_sla_seconds)],
      ['Alert SLA', seconds(result.alert_sla_seconds)],
      ['Longest fault', seconds(result.max_duration_seconds)],
      ['Assumed', assumed.join(', ')],
    ]),
    result.notes.map(warning),
    [paint.bold('Next'), ...steps.map((step, index) => `${index + 1}. ${wrap(step, 3)}`)],
  );
}
