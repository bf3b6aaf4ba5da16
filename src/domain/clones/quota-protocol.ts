// This module names the signals, updates and queries of the quota and its clones, so that a client can use them without
// loading the workflow SDK.
import type { CapRequest, Clone } from './quota-state.js';

export const QUOTA_WORKFLOW = 'quota';

/** The signals, the update and the query of the quota workflow. */
export const QUOTA = {
  request: 'request',
  event: 'event',
  kill: 'kill',
  coldStart: 'cold_start',
  approve: 'approve',
  decline: 'decline',
  /** Makes it continue as new now, as before an upgrade. */
  renew: 'renew',
  status: 'status',
} as const;

export const CLONE = { news: 'news', status: 'status' } as const;

/** The failure with which a request is turned back, untouched, while the quota continues as new. */
export const RENEWING = 'Renewing';

export interface QuotaStatus {
  /** Whether it has messages to work through. */
  busy: boolean;
  clones: Clone[];
  requests: CapRequest[];
}

export interface CloneProgress {
  busy: boolean;
  /** How many events it has been sent. */
  events: number;
}
