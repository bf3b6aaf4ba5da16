// This module writes the audit line of a run that was refused.

import { appendAudit } from '../adapters/evidence/audit-log.js';
import { auditKillSwitch } from '../adapters/evidence/kill-switch-trail.js';
import type { Root } from '../adapters/root/root.js';
import type { TurnedAway } from '../domain/run.js';

/** A root that cannot take the line must not turn a refusal into an error. */
export async function auditRefusal(
  root: Root,
  { target, gate, reason }: TurnedAway,
  runId: string | null,
  by: string,
): Promise<void> {
  // A run that is refused with no engine has no worker to look.
  await auditKillSwitch(root).catch(() => undefined);
  const once = runId === null ? {} : { key: `refusal:${runId}` };
  await appendAudit(root, { event: 'refusal', target, run_id: runId, gate, reason, by }, once).catch(() => undefined);
}
