// This module says whose notices fail, from Alertmanager's counters. They count for each kind of integration, and for
// each receiver only if the server is set to, so a failure is laid at the door of all of the kind who had an alert.

import type { Metrics } from '../../sources/alertmanager/alertmanager.js';
import type { Fork } from '../../sources/alertmanager/configuration.js';
import type { Series } from '../engines/engine.js';

const TRIED = 'alertmanager_notification_requests_total';
const FAILED = 'alertmanager_notification_requests_failed_total';
/** Notices that were given up, after any retries. */
const LOST = 'alertmanager_notifications_failed_total';
/** A rarer failure that a retry made good is ordinary. */
export const WORRYING_SHARE = 0.1;
/** The first load of the configuration counts as a reload too. */
const FIRST_LOAD_SECONDS = 5;

export interface Counters {
  metrics: Metrics;
  upSinceMs: number;
  /** What the same process had counted a day ago, where the rules' server scrapes it. */
  dayAgo: Series[];
  /** The receivers that have an alert now, or had one of these rules' in the last day. */
  busy: Set<string>;
  /** Whether those are all that this process can have tried. */
  isBusyWhole: boolean;
}

export interface Failing {
  kind: string;
  tried: number;
  failed: number;
  /** Whether the count is of the last day, and not of all the time since the server started. */
  isRecent: boolean;
  /** Whether the count is this receiver's alone. */
  isOwn: boolean;
  /** Not one attempt has worked, with the configuration that the server has now. */
  neverWorked: boolean;
}

export const hasFailures = (metrics: Metrics): boolean => metrics(FAILED).some(({ value }) => value > 0);

/** The start time tells this process from any other Alertmanager, and from its own earlier lives. */
export function dayAgoQuery(metrics: Metrics): string | undefined {
  const [started] = metrics('process_start_time_seconds');
  if (!started) return undefined;
  const counters = `{__name__=~"${TRIED}|${FAILED}|${LOST}"} offset 1d`;
  return `${counters} and on (job, instance) (process_start_time_seconds offset 1d == ${started.value})`;
}

export function failingOf({ route, way }: Fork, forks: Fork[], counters: Counters): Failing[] {
  const { metrics, upSinceMs, dayAgo, busy, isBusyWhole } = counters;
  const [loaded] = metrics('alertmanager_config_last_reload_success_timestamp_seconds');
  const isFirstLoad = loaded !== undefined && loaded.value - upSinceMs / 1000 < FIRST_LOAD_SECONDS;
  return way.integrations.flatMap((kind) => {
    const isMine = ({ labels }: Series): boolean =>
      labels.integration === kind && (labels.receiver_name ?? route.receiver) === route.receiver;
    const sum = (series: Series[]): number => series.filter(isMine).reduce((total, { value }) => total + value, 0);
    const allFailed = sum(metrics(FAILED)) >= sum(metrics(TRIED));
    // Old failures are forgiven only where something has worked.
    const earlier = allFailed ? [] : dayAgo;
    const count = (name: string): number =>
      sum(metrics(name)) - sum(earlier.filter(({ labels }) => labels.__name__ === name));
    const [tried, failed] = [count(TRIED), count(FAILED)];
    if (failed <= 0 || (count(LOST) <= 0 && failed < tried * WORRYING_SHARE)) return [];
    const isNamed = metrics(FAILED).some(({ labels }) => 'receiver_name' in labels);
    const users = new Set(
      forks.filter(({ way }) => way.integrations.includes(kind)).map(({ route }) => route.receiver),
    );
    const suspects = [...users].filter((receiver) => busy.has(receiver));
    // Each webhook has an address of its own. Receivers of other kinds often share one server or key.
    const mayShareCause = allFailed && kind !== 'webhook';
    if (!isNamed && !mayShareCause && suspects.length > 0 && !busy.has(route.receiver)) return [];
    const isOwn = isNamed || users.size === 1 || (isBusyWhole && suspects.length === 1 && busy.has(route.receiver));
    return { kind, tried, failed, isRecent: earlier.length > 0, isOwn, neverWorked: allFailed && isFirstLoad };
  });
}
