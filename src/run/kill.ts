import { appendAudit } from '../adapters/evidence/audit-log.js';
import { killSwitchStamp, liftKillSwitch, readKillSwitch } from '../adapters/root/kill-switch.js';
import type { Root } from '../adapters/root/root.js';
import { oneLine } from '../domain/text.js';

// Each engagement and lifting has one audit line, whichever process notices it first.

export async function auditEngagement(root: Root): Promise<void> {
  const stamp = killSwitchStamp(root);
  if (stamp === undefined) return;
  const { by, reason } = readKillSwitch(root);
  const event = {
    event: 'kill_switch_engaged',
    by: by ?? 'unknown',
    reason: reason ?? 'The file was created by hand.',
  } as const;
  await appendAudit(root, event, { key: `kill:${stamp}` });
}

export async function auditLifting(root: Root, stamp: string, by: string, reason: string): Promise<void> {
  await appendAudit(
    root,
    { event: 'kill_switch_lifted', by: oneLine(by, 100), reason: oneLine(reason, 500) },
    { key: `resume:${stamp}` },
  );
}

/** False if the kill switch was not engaged. The audit line comes first, so that no lifting goes unrecorded. */
export async function lift(root: Root, by: string, reason: string): Promise<boolean> {
  const stamp = killSwitchStamp(root);
  if (stamp === undefined) return false;
  await auditEngagement(root);
  await auditLifting(root, stamp, by, reason);
  liftKillSwitch(root);
  return true;
}
