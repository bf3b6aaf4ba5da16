// This module reads one named probe from a snapshot.

import { isFields } from '../../domain/json.js';
import type { Context, KnownSample } from './kind.js';
import { snapshotField, requireFields, word } from './snapshot-json.js';
import { readSnapshot } from './snapshot-source.js';
import { timeFrom } from './times.js';
import { Unreadable } from './unreadable.js';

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
