// This module says whether a target's alert sources are quiet, so that an alert which comes later is the fault's own.

import { CLOCK_SKEW_MS } from '../../domain/readings.js';
import type { Stop } from '../../domain/timeline.js';
import type { AlertSource } from './contract.js';

/** When an earlier run's fault was live on this target, in epoch ms: from its inject to its confirmed recovery. */
export interface EarlierFault {
  from: number;
  to: number;
}

/** Why a fault could prove nothing with these sources now; undefined if they are all readable and quiet. */
export async function alertObjection(sources: AlertSource[], earlier: EarlierFault[]): Promise<Stop | undefined> {
  const sinceMs = Math.max(Date.now() - CLOCK_SKEW_MS, ...earlier.map(({ to }) => to));
  for (const source of sources) {
    const reading = await source.read(sinceMs);
    if (reading.status === 'unknown') {
      const detail = `The baseline was not healthy: the alert source ${source.name} ${reading.detail}.`;
      return { reason: 'unhealthy_baseline', detail };
    }
    // A pending or silenced alert is trouble that the fault did not cause, and would pass for its effect later.
    const open = reading.alerts.find((alert) => alert.state !== 'resolved');
    const detail = `A matching alert was already ${open?.state} in ${source.name}, so this fault could not prove it. Wait until it resolves.`;
    if (open) return { reason: 'alert_already_firing', detail };
  }
  return undefined;
}
