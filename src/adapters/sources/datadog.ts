// This module holds the probes that read a Datadog monitor's status.

import * as z from 'zod';
import { duration } from '../config/fields.js';
import { checkEndpoint } from '../http/settings.js';
import { openDatadog, datadogFields, isSameGroup, monitorId, readMonitor } from './datadog-api.js';
import { probeKind, type KnownSample } from './kind.js';
import { Unreadable } from './unreadable.js';

const EVALUATION_SECONDS = 60;
const STATUSES = new Map<string, KnownSample['status']>([
  ['OK', 'up'],
  ['Warn', 'degraded'],
  ['Alert', 'down'],
]);

const probeSchema = z.strictObject({ ...datadogFields, monitor_id: monitorId });

async function readStatus(
  spec: z.output<typeof probeSchema>,
  home: string,
): Promise<Pick<KnownSample, 'status' | 'skewMs'>> {
  const api = await openDatadog(spec, home);
  const { overall_state, state } = await readMonitor(api, spec.monitor_id);
  const { group } = spec;
  const word = group
    ? Object.entries(state.groups).find(([name]) => isSameGroup(name, group))?.[1].status
    : overall_state;
  const status = STATUSES.get(word ?? '');
  if (status) return { status, skewMs: api.skewMs() };
  throw new Unreadable(word ? 'has no data for the monitor' : 'has no such group in the monitor', 'missing');
}

/** Datadog does not say when it last evaluated a monitor. A change of state is seen no sooner than it is read. */
export const datadogProbe = probeKind({
  schema: probeSchema.superRefine(checkEndpoint),
  async read(spec, { home }) {
    const sampledAt = Date.now();
    return { ...(await readStatus(spec, home)), sampledAt, latencyMs: null };
  },
});

/** Reading one evaluation many times must not pass for watching the service, so it gets one time, and an early one. */
export const datadogServiceProbe = probeKind({
  schema: probeSchema.extend({ evaluation_seconds: duration().optional() }).superRefine(checkEndpoint),
  async read(spec, { home }) {
    const periodMs = (spec.evaluation_seconds ?? EVALUATION_SECONDS) * 1000;
    const askedAt = Date.now();
    const { status, skewMs } = await readStatus(spec, home);
    // Bad news is never dated back: it must reach the failsafe at once.
    const sampledAt = status === 'up' ? (Math.floor(askedAt / periodMs) - 1) * periodMs : askedAt;
    return { status, skewMs, sampledAt, latencyMs: null };
  },
});
