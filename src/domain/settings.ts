// This module defines the settings of an installation, and their defaults.

import type { IgnoredRule } from './alert-path/coverage.js';

/** How to reach a hosted service from behind a proxy or a private CA. Paths are from the registry's folder. */
export interface Connection {
  proxy?: string;
  proxy_env?: string;
  ca_file?: string;
  cert_file?: string;
  key_file?: string;
}

export interface ReplicationSettings {
  global_ceiling: number;
  scope_cap: number;
  idle_seconds: number;
  burst_runs_per_minute: number;
  burst_seconds: number;
}

/** config.yaml, with every default filled in. */
export interface Settings {
  slack: Connection & { channel: string };
  linear: Connection;
  /** The base URL of Temporal's UI, with no slash at the end. */
  ui_url?: string;
  replication: ReplicationSettings;
  coverage: { ignore: IgnoredRule[] };
}

export const DEFAULT_SETTINGS: Settings = {
  slack: { channel: '#security-team' },
  linear: {},
  coverage: { ignore: [] },
  replication: { global_ceiling: 16, scope_cap: 4, idle_seconds: 300, burst_runs_per_minute: 3, burst_seconds: 120 },
};
