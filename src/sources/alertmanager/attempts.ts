// This module reads how Alertmanager's attempts to send notices have gone. It counts them for each kind of integration,
// for each receiver only if it is set to, and never for one alert.

import { HttpRefusal, openApi } from '../../platform/http/api.js';
import type { EndpointSettings } from '../../platform/http/endpoint.js';
import type { AttemptCounts } from '../../shared/readings.js';
import { shownName } from '../safe-names.js';
import { readMetrics } from './alertmanager.js';

/** They are read before the alerts, so a page that hangs must not delay those for long. */
const TIMEOUT_SECONDS = 3;

const COUNTERS = {
  begun: 'alertmanager_notifications_total',
  given_up: 'alertmanager_notifications_failed_total',
  tried: 'alertmanager_notification_requests_total',
  failed: 'alertmanager_notification_requests_failed_total',
} as const;

/** Undefined where the server does not show them. Rejects only at its rate limit, when it must be asked no more. */
export async function readAttempts(spec: EndpointSettings, home: string): Promise<AttemptCounts | undefined> {
  const metrics = await openApi(
    { ...spec, timeout_seconds: Math.min(spec.timeout_seconds ?? Infinity, TIMEOUT_SECONDS) },
    home,
  )
    .then(readMetrics)
    .catch((error: unknown) => {
      if (error instanceof HttpRefusal && error.status === 429) throw error;
    });
  if (!metrics?.(COUNTERS.tried).length) return undefined;
  const counts = (Object.keys(COUNTERS) as (keyof typeof COUNTERS)[]).flatMap((counter) =>
    metrics(COUNTERS[counter])
      .filter(({ value }) => value > 0)
      .map(({ labels: { integration = '', receiver_name }, value }) => ({
        counter,
        kind: shownName(integration),
        ...(receiver_name && { receiver: shownName(receiver_name) }),
        value,
      })),
  );
  return {
    startedAt: metrics('process_start_time_seconds')[0]?.value ?? 0,
    isClustered: (metrics('alertmanager_cluster_members')[0]?.value ?? 1) > 1,
    counts,
  };
}
