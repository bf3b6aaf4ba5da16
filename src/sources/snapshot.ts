// This module fetches Smith's own JSON from a file, an address or a command, and reads probes and alerts from it.

import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { openApi } from '../platform/http/api.js';
import { checkEndpointWithUrl, endpointFields, readSmallFile } from '../platform/http/endpoint.js';
import { Unreadable } from '../platform/http/failure.js';
import { text } from '../platform/yaml/fields.js';
import { type Fields, isFields } from '../shared/json.js';
import type { AlertState, SeenAlert } from '../shared/readings.js';
import type { Target } from '../shared/target.js';
import {
  alertName,
  isSought,
  knownState,
  leastOf,
  type Match,
  matchField,
  tellsOfRuleError,
  timeFrom,
} from './alert-fields.js';
import { commandFields, type CommandSettings, runCommand } from './command.js';
import { alertFields, alertKind, type Context, type KnownSample } from './source-kind.js';
import { Incomplete, parseSnapshotJson, requireFields, snapshotField, word } from './strict-json.js';

const COMMAND_TIMEOUT_SECONDS = 10;
const REWRITE_MS = 50;

export const SNAPSHOT_SCHEMAS = [
  z.strictObject({ type: z.literal('file'), path: text().describe('The JSON file.') }),
  z.strictObject({ type: z.literal('http'), ...endpointFields }).superRefine(checkEndpointWithUrl),
  z.strictObject({ type: z.literal('command'), ...commandFields }),
];

interface Snapshot {
  document: unknown;
  modifiedAt: number | null;
  skewMs?: number;
}

async function fromFile(path: string): Promise<Snapshot> {
  const read = async (): Promise<Snapshot> => {
    const { bytes, modifiedAt } = await readSmallFile(path, 'path');
    return { document: parseSnapshotJson(bytes), modifiedAt };
  };
  return read().catch((error: unknown) => {
    if (error instanceof Incomplete) return sleep(REWRITE_MS).then(read);
    throw error;
  });
}

async function snapshotFromCommand(settings: CommandSettings, context: Context): Promise<Snapshot> {
  const { exit, output } = await runCommand(settings, context, COMMAND_TIMEOUT_SECONDS);
  if (exit === 'timeout') throw new Unreadable('did not answer in time');
  if (exit !== 0) throw new Unreadable(`has a program that ${exit === 'signal' ? 'was killed' : `exited ${exit}`}`);
  return { document: parseSnapshotJson(output), modifiedAt: null };
}

async function readSnapshot(context: Context): Promise<Snapshot> {
  const { target, home } = context;
  const spec = target.snapshot_source as z.output<(typeof SNAPSHOT_SCHEMAS)[number]> | undefined;
  switch (spec?.type) {
    case 'file':
      return fromFile(resolve(home, spec.path));
    case 'command':
      return snapshotFromCommand(spec, context);
    case 'http': {
      const api = await openApi(spec, home);
      const { body, headers } = await api.fetch('');
      const modifiedAt = Date.parse(headers['last-modified'] ?? '') || null;
      return { document: parseSnapshotJson(body), modifiedAt, skewMs: api.skewMs() };
    }
    default:
      throw new Unreadable('needs a snapshot_source');
  }
}

function entryNamed(probes: unknown, name: string): unknown {
  if (isFields(probes)) return Object.hasOwn(probes, name) ? probes[name] : undefined;
  if (!Array.isArray(probes)) throw new Unreadable('gave a snapshot with no map or list of probes');
  const entries = probes.filter(isFields).filter((entry) => String(snapshotField(entry, 'name')) === name);
  if (entries.length > 1) throw new Unreadable('gave a snapshot that lists this probe twice');
  return entries[0];
}

function statusFrom(value: unknown): KnownSample['status'] {
  const status = word(value);
  if (status === 'up' || status === 'degraded' || status === 'down') return status;
  if (status === 'unknown') throw new Unreadable('reports this probe as unknown', 'missing');
  throw new Unreadable('gave a status other than up, degraded, down or unknown');
}

function latencyFrom(value: unknown): number | null {
  const latencyMs = typeof value === 'string' && /^\s*\d+(\.\d+)?\s*$/.test(value) ? Number(value) : value;
  return typeof latencyMs === 'number' && Number.isFinite(latencyMs) && latencyMs >= 0 ? latencyMs : null;
}

export async function readSnapshotProbe(name: string, context: Context): Promise<KnownSample> {
  const { document, modifiedAt, skewMs } = await readSnapshot(context);
  const snapshot = requireFields(document, 'a snapshot');
  const found = entryNamed(snapshotField(snapshot, 'probes'), name);
  if (found === undefined || found === null) throw new Unreadable('has no probe of this name', 'missing');

  const entry = typeof found === 'string' ? { status: found } : requireFields(found, 'a probe');
  const status = statusFrom(snapshotField(entry, 'status'));
  const sampledAt =
    timeFrom(snapshotField(entry, 'checked_at'), 'checked_at') ??
    timeFrom(snapshotField(snapshot, 'generated_at'), 'generated_at') ??
    modifiedAt;
  // The time of reading would make a monitor that has stopped look alive.
  if (sampledAt === null) throw new Unreadable('gave a sample with no time; add checked_at or generated_at');
  return { status, sampledAt, latencyMs: latencyFrom(snapshotField(entry, 'latency_ms')), ...(skewMs && { skewMs }) };
}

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

function alertsIn(snapshot: Snapshot, match: Match, context: Context): { alerts: SeenAlert[]; skewMs?: number } {
  const alerts = listIn(snapshot, context.target).map((alert) => requireFields(alert, 'an alert'));
  return {
    alerts: alerts.filter((alert) => isSought(labelsOf(alert, match), alert, match, context)).map(alertFrom),
    skewMs: snapshot.skewMs,
  };
}

export const snapshotAlerts = alertKind({
  schema: z.strictObject({ type: z.literal('snapshot'), ...alertFields, match: matchField }),
  shows: 'states',
  showsDelivery: false,
  isDownstream: true,
  readsSnapshot: true,
  // A program may call a service that rations its reads.
  fastestPollSeconds: ({ target }) => (target.snapshot_source?.type === 'command' ? undefined : 1),
  read: async (spec, context) => alertsIn(await readSnapshot(context), spec.match, context),
});

export const commandAlerts = alertKind({
  schema: z.strictObject({ type: z.literal('command'), ...commandFields, ...alertFields, match: matchField }),
  shows: 'states',
  showsDelivery: false,
  isDownstream: true,
  read: async (spec, context) => alertsIn(await snapshotFromCommand(spec, context), spec.match, context),
});
