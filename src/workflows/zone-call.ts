// This module is the workflow that carries one signed call to a zone, and its reply back. Neither end trusts it.
import { zoneActivities } from './policies.js';

/** Null if no worker of the zone answered. */
export function zoneCall(zone: string, call: unknown): Promise<unknown> {
  return zoneActivities(zone)
    .answerControl(call)
    .catch(() => null);
}
