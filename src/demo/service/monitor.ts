// This module is the demo's monitoring, which has one blind spot on purpose.
import { setTimeout as sleep } from 'node:timers/promises';
import { replaceFile } from '../../adapters/files/files.js';
import type { ProbeStatus } from '../../domain/readings.js';
import { iso } from '../../domain/text.js';
import { statusFrom, type NodeName, NODES, type Plan, SNAPSHOT_FILE, TARGET_OF, urlOf } from './plan.js';

const CHECK_EVERY_MS = 400;
const ALERT_AFTER_MS = 1500;

/** The blind spot that the demo finds: a node that is `degraded` serves nobody either. */
const deservesAlert = (status: ProbeStatus): boolean => status === 'down';

interface Check {
  name: NodeName;
  status: ProbeStatus;
  latency_ms: number;
  checked_at: string;
}

async function check(plan: Plan, name: NodeName): Promise<Check> {
  const startedAt = Date.now();
  const answer = await statusFrom(urlOf(plan, name));
  const status = answer === undefined ? 'down' : answer === 200 ? 'up' : 'degraded';
  return { name, status, latency_ms: Date.now() - startedAt, checked_at: iso(startedAt) };
}

/** Checks each node and publishes a snapshot, until the process ends. It knows nothing of the faults. */
export async function monitor(plan: Plan): Promise<never> {
  const firesAt = new Map<NodeName, number>();
  for (;;) {
    const probes = await Promise.all(NODES.map((name) => check(plan, name)));
    const now = Date.now();
    for (const { name, status } of probes) {
      if (!deservesAlert(status)) firesAt.delete(name);
      else if (!firesAt.has(name)) firesAt.set(name, now + ALERT_AFTER_MS);
    }
    const alerts = [...firesAt]
      .filter(([, at]) => at <= now)
      .map(([name, at]) => ({ target: TARGET_OF[name], state: 'firing', fired_at: iso(at) }));
    replaceFile(SNAPSHOT_FILE, JSON.stringify({ probes, alerts }), { durable: false });
    await sleep(CHECK_EVERY_MS);
  }
}
