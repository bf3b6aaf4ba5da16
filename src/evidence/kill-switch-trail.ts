// This module keeps the audit log in step with KILL_SWITCH, which people and git also create and delete. It compares the
// file with the log, so whoever looks next writes the line, in any clone, whether or not anything was running then.

import { join } from 'node:path';
import { killSwitchStamp, liftKillSwitch, readKillSwitch } from '../journal/kill-switch.js';
import { discardFile, readOwnJson, replaceFile } from '../platform/files.js';
import { withLock } from '../platform/lock.js';
import { localFolder, type Root } from '../platform/root.js';
import { oneLine } from '../shared/text.js';
import { openEngagements, soundLines } from './audit-graph.js';
import type { AuditLine } from './audit-lines.js';
import { appendAudit, readRows } from './audit-log.js';

/** The file as this checkout last saw it. A stash or a change of branch takes the file and its line away together. */
interface Seen {
  stamp: string;
  /** The hash of the line that says it is engaged. */
  line: string;
}

const seenFile = (root: Root): string => join(root.local, 'kill-switch-seen.json');

async function noteDisappearance(root: Root, lines: AuditLine[], open: AuditLine[], seen?: Seen): Promise<void> {
  // Where the log has that line and it is not open, someone ran `smith resume` in another clone.
  const isUnexplained = seen !== undefined && !lines.some(({ hash }) => hash === seen.line);
  const engagement = open.at(-1)?.hash ?? (isUnexplained ? seen.line : undefined);
  if (engagement !== undefined) {
    const reason = 'KILL_SWITCH is gone with no "smith resume": it was deleted by hand, or by git.';
    await appendAudit(root, { event: 'kill_switch_lifted', by: 'unknown', reason }, { key: `gone:${engagement}` });
  }
  discardFile(seenFile(root));
}

/** Returns whether the kill switch is engaged. */
async function catchUp(root: Root): Promise<boolean> {
  const [stamp, seen] = [killSwitchStamp(root), readOwnJson<Seen>(seenFile(root))];
  if (stamp !== undefined && stamp === seen?.stamp) return true;
  const lines = soundLines(readRows(root));
  const open = openEngagements(lines);
  if (stamp === undefined) {
    await noteDisappearance(root, lines, open, seen);
    return false;
  }
  const { by, reason, since } = readKillSwitch(root);
  const key = `kill:${stamp}`;
  let line = open.find((each) => each.key === key || (since !== undefined && each.since === since))?.hash;
  if (line === undefined) {
    // A line with no `since` may be another clone's, of this very file.
    if (seen || open.some((each) => each.since)) await noteDisappearance(root, lines, open, seen);
    const said = { by: by ?? 'unknown', reason: reason ?? 'The file was created by hand.', since };
    line = await appendAudit(root, { event: 'kill_switch_engaged', ...said }, { key });
  }
  replaceFile(seenFile(root), JSON.stringify({ stamp, line } satisfies Seen));
  return true;
}

const inTurn = <T>(root: Root, work: () => Promise<T>): Promise<T> =>
  withLock(localFolder(root, 'kill-switch-lock'), work);

/** Writes the lines that the log lacks: that the kill switch was engaged, or that its file has gone. */
export async function auditKillSwitch(root: Root): Promise<void> {
  await inTurn(root, () => catchUp(root));
}

/** False if the kill switch was not engaged. The audit line comes first, so that no lifting goes unrecorded. */
export const liftWithAudit = (root: Root, by: string, reason: string): Promise<boolean> =>
  inTurn(root, async () => {
    if (!(await catchUp(root))) return false;
    const event = { event: 'kill_switch_lifted', by: oneLine(by, 100), reason: oneLine(reason, 500) } as const;
    await appendAudit(root, event, { key: `resume:${killSwitchStamp(root)}` });
    liftKillSwitch(root);
    discardFile(seenFile(root));
    return true;
  });
