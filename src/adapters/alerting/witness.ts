// This module notes, while a fault is live, the few things about an alert's path that leave no history: whether a rule
// failed, whether it was edited, and whether Alertmanager tried to send anything.

import type { AlertPath, Glance } from '../../domain/alert-path/path.js';
import type { Target } from '../../domain/target.js';
import { sha256 } from '../files/digest.js';
import { openApi } from '../http/api.js';
import { readRules, type Rule } from './rules.js';
import { alertmanagerOf, prometheusIn } from './servers.js';
import { hearsPrometheus } from './wanted.js';

const TIMEOUT_SECONDS = 5;

export const digestOf = (rules: Rule[]): string => sha256(rules.map(({ hash }) => hash).join());

async function countNotices(target: Target, home: string): Promise<Glance['notices']> {
  const spec = alertmanagerOf(target);
  if (!spec) return null;
  const api = await openApi({ ...spec, timeout_seconds: TIMEOUT_SECONDS }, home);
  const metrics = (await api.fetch('/metrics', { headers: { accept: 'text/plain' } })).body.toString();
  const valuesOf = (name: string): number[] =>
    [...metrics.matchAll(new RegExp(`^alertmanager_${name}(?:\\{.*\\})? (\\S+)$`, 'gm'))].map(([, it]) => Number(it));
  const total = (name: string): number => valuesOf(name).reduce((sum, value) => sum + value, 0);
  // In a cluster, another member may be the one that sends.
  if (valuesOf('notifications_total').length === 0 || total('cluster_members') > 1) return null;
  return { sent: total('notifications_total'), failed: total('notification_requests_failed_total') };
}

/** Undefined where the target has no path to follow, or Prometheus does not answer. Never rejects. */
export async function glanceAt(target: Target, home: string): Promise<Glance | undefined> {
  const prometheus = prometheusIn(target.probe);
  if (!prometheus || !hearsPrometheus(target)) return undefined;
  const [rules, notices] = await Promise.all([
    openApi({ ...prometheus, timeout_seconds: TIMEOUT_SECONDS }, home)
      .then((api) => readRules(api, alertmanagerOf(target)?.match?.alertname))
      .catch(() => undefined),
    countNotices(target, home).catch(() => null),
  ]);
  const failing = rules?.filter(({ healthy }) => !healthy).map(({ hash }) => hash) ?? [];
  return rules && { rules: digestOf(rules), failing, notices };
}

/** What Alertmanager's counters did between two glances. A counter that fell means a restart, which hides it. */
export function sendingBetween(first: Glance | undefined, last: Glance | undefined): AlertPath['sending'] {
  const [from, to] = [first?.notices, last?.notices];
  if (!from || !to || to.sent < from.sent) return null;
  return to.failed > from.failed ? 'failed' : to.sent > from.sent ? 'sent' : 'none';
}
