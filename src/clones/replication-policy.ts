// This module reads and hashes the limits on clones, so that an edit under a running worker is noticed.
import { sha256 } from '../platform/digest.js';
import type { Root } from '../platform/root.js';
import { loadSettings } from '../registry/settings.js';
import type { Policy } from './quota-state.js';

export interface PinnedPolicy {
  policy: Policy;
  /** Null when `config.yaml` cannot be read, and `policy` holds the defaults. */
  hash: string | null;
}

/** The hash is of the figures alone, so that a comment or another Slack channel does not change it. */
export function readPolicy(root: Root): PinnedPolicy {
  const { settings, problems } = loadSettings(root);
  const policy = settings.replication;
  return { policy, hash: problems.length > 0 ? null : sha256(JSON.stringify(policy, Object.keys(policy).sort())) };
}
