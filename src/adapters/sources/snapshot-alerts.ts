// This module holds the alert sources that read Smith's own JSON: from the target's snapshot, or from a command.

import * as z from 'zod';
import { type Fields, isFields } from '../../domain/json.js';
import type { AlertState, SeenAlert } from '../../domain/readings.js';
import type { Target } from '../../domain/target.js';
import { alertFields, alertKind } from './alert-kind.js';
import { alertName } from './alert-name.js';
import { commandFields } from './command.js';
import { fits, matchField, type Match } from './matching.js';
import { snapshotField, requireFields, word } from './snapshot-json.js';
import { readSnapshot, snapshotFromCommand, type Snapshot } from './snapshot-source.js';
import { knownState, leastOf, tellsOfRuleError } from './states.js';
import { timeFrom } from './times.js';
import { Unreadable } from './unreadable.js';

function listIn({ document }: Snapshot, target: Target): unknown[] {
  if (Array.isArray(document)) return document;
  const snapshot = requireFields(document, 'a snapshot');
  const generatedAt = timeFrom(snapshotField(snapshot, 'generated_at'), 'generated_at');
  if (generatedAt !== null && Date.now() - generatedAt > target.max_sample_age_seconds * 1000) {
    throw new Unreadable('gave a snapshot older than max_sample_age_seconds', 'stale');
  }
  // Many writers leave an empty list out, but a reply with no probes either is no snapshot.
  const alerts = snapshotField(snapshot, 'alerts') ?? (snapshotField(snapshot, 'probes') ? [] : undefined);
  if (Array.isArray(alerts)) return alerts;
  throw new Unreadable('gave a snapshot with no list of alerts');
}

function labelsOf(alert: Fields, match: Match): Fields {
  const labels = snapshotField(alert, 'labels');
  const target = snapshotField(alert, 'target');
  return { ...(match && alert), ...(isFields(labels) && labels), ...(target !== undefined && { target }) };
}

const STATES = 'firing, pending, silenced, inhibited, muted, resolved';

const isSet = (value: unknown): boolean =>
  Array.isArray(value) ? value.length > 0 : Boolean(value) && !['false', 'no', '0'].includes(word(value));

function stateOf(alert: Fields): AlertState {
  const [first, second] = ['state', 'status']
    .map((key) => snapshotField(alert, key))
    .filter((value) => value !== undefined);
  const stated = knownState(first);
  if (!stated) throw new Unreadable(`gave an alert whose state is none of ${STATES}`);
  const flags = ['silenced', 'suppressed', 'inhibited', 'muted', 'resolved'].filter(
    (flag) => isSet(snapshotField(alert, flag)) || isSet(snapshotField(alert, `${flag}_by`)),
  );
  const failure = tellsOfRuleError(JSON.stringify(alert)) ? 'rule_error' : undefined;
  return leastOf([stated, knownState(second), failure, ...flags.map(knownState)]) ?? stated;
}

function alertFrom(alert: Fields): SeenAlert {
  const labels = snapshotField(alert, 'labels');
  const name =
    (isFields(labels) ? labels.alertname : undefined) ??
    snapshotField(alert, 'alertname') ??
    snapshotField(alert, 'name');
  const beganAt = timeFrom(snapshotField(alert, 'fired_at') ?? snapshotField(alert, 'starts_at'), 'fired_at');
  return { state: stateOf(alert), beganAt, name: alertName(name) };
}

function alertsIn(snapshot: Snapshot, match: Match, target: Target): { alerts: SeenAlert[]; skewMs?: number } {
  const alerts = listIn(snapshot, target).map((alert) => requireFields(alert, 'an alert'));
  return {
    alerts: alerts.filter((alert) => fits(labelsOf(alert, match), match, target.id)).map(alertFrom),
    skewMs: snapshot.skewMs,
  };
}

export const snapshotAlerts = alertKind({
  schema: z.strictObject({ type: z.literal('snapshot'), ...alertFields, match: matchField }),
  shows: 'states',
  showsDelivery: false,
  // A program may call a service that rations its reads.
  fastestPollSeconds: ({ target }) => (target.snapshot_source?.type === 'command' ? undefined : 1),
  read: async (spec, context) => alertsIn(await readSnapshot(context), spec.match, context.target),
});

export const commandAlerts = alertKind({
  schema: z.strictObject({ type: z.literal('command'), ...commandFields, ...alertFields, match: matchField }),
  shows: 'states',
  showsDelivery: false,
  read: async (spec, { target, home }) => alertsIn(await snapshotFromCommand(spec, home), spec.match, target),
});
