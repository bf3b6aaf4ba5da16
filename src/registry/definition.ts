// This module hashes what a run of a target proves, so that a PASS stops counting once that changes.
import { sha256 } from '../platform/digest.js';
import { isFields } from '../shared/json.js';
import { asWritten, type Target } from '../shared/target.js';

/** Keys that say who may run a target and when, or where its results go. They do not change what a run proves. */
const ADMINISTRATIVE = new Set<string>([
  'enabled',
  'owner',
  'owner_signoff',
  'blast_radius',
  'approvers',
  'signed_approval',
  'tags',
  'approval_timeout_seconds',
  'business_hours_only',
  'business_hours',
  'timezone',
  'cooldown_seconds',
  'staging_twin',
  'staging_pass_max_age_days',
  'project',
  'network_path',
  'attested_control',
  'schedule',
  'retest_days',
] satisfies (keyof Target)[]);

function withSortedKeys(_key: string, value: unknown): unknown {
  if (!isFields(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Names what a run of this target proves. A PASS counts only for the definition that it was run with. */
export function definitionHash(target: Target): string {
  const proven: Record<string, unknown> = Object.fromEntries(
    Object.entries(asWritten(target)).filter(([key]) => !ADMINISTRATIVE.has(key)),
  );
  // One check is hashed bare, so that it names the same definition whether or not it is written as a list.
  if (target.must_deny?.length === 1) proven.must_deny = target.must_deny[0];
  return sha256(JSON.stringify(proven, withSortedKeys));
}

/** Of every key, the administrative ones too. */
export const entryHash = (target: Target): string => sha256(JSON.stringify(asWritten(target), withSortedKeys));
