import * as z from 'zod';
import { type Fields, isFields } from '../../domain/json.js';
import type { AlertState, SeenAlert } from '../../domain/readings.js';
import type { Target } from '../../domain/target.js';
import { commandFields } from './command.js';
import { alertKind } from './kind.js';
import { fits, matchField, type Match } from './matching.js';
import { field, requireFields, word } from './snapshot-json.js';
import { readSnapshot, snapshotFromCommand, type Snapshot } from './snapshot-source.js';
import { stateFrom } from './states.js';
import { timeFrom } from './times.js';
import { Unreadable } from './unreadable.js';

function listIn({ document }: Snapshot, target: Target): unknown[] {
  if (Array.isArray(document)) return document;
  const snapshot = requireFields(document, 'a snapshot');
  const generatedAt = timeFrom(field(snapshot, 'generated_at'), 'generated_at');
  if (generatedAt !== null && Date.now() - generatedAt > target.max_sample_age_seconds * 1000) {
    throw new Unreadable('gave a snapshot older than max_sample_age_seconds', 'stale');
  }
  // Many writers leave an empty list out, but a reply with no probes either is no snapshot.
  const alerts = field(snapshot, 'alerts') ?? (field(snapshot, 'probes') ? [] : undefined);
  if (Array.isArray(alerts)) return alerts;
  throw new Unreadable('gave a snapshot with no list of alerts');
}

function labelsOf(alert: Fields, match: Match): Fields {
  const labels = field(alert, 'labels');
  const target = field(alert, 'target');
  return { ...(match && alert), ...(isFields(labels) && labels), ...(target !== undefined && { target }) };
}

function stateOf(alert: Fields): AlertState {
  const state = stateFrom(field(alert, 'state') ?? field(alert, 'status'));
  const isSet = (value: unknown): boolean => Boolean(value) && !['false', 'no', '0'].includes(word(value));
  const heldBack = (['silenced', 'inhibited', 'muted'] as const).find((flag) => isSet(field(alert, flag)));
  return state === 'firing' ? (heldBack ?? state) : state;
}

function alertsIn(snapshot: Snapshot, match: Match, target: Target): SeenAlert[] {
  return listIn(snapshot, target)
    .map((alert) => requireFields(alert, 'an alert'))
    .filter((alert) => fits(labelsOf(alert, match), match, target.id))
    .map((alert) => ({ state: stateOf(alert), beganAt: timeFrom(field(alert, 'fired_at'), 'fired_at') }));
}

export const snapshotAlerts = alertKind({
  schema: z.strictObject({ type: z.literal('snapshot'), match: matchField }),
  showsDelivery: false,
  read: async (spec, context) => alertsIn(await readSnapshot(context), spec.match, context.target),
});

export const commandAlerts = alertKind({
  schema: z.strictObject({ type: z.literal('command'), ...commandFields, match: matchField }),
  showsDelivery: false,
  read: async (spec, { target, home }) => alertsIn(await snapshotFromCommand(spec, home), spec.match, target),
});
