// This module writes what a run did, or why it was refused, into the root and Slack. Every step is safe to repeat.

import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { appendAudit } from '../evidence/audit-log.js';
import { auditKillSwitch } from '../evidence/kill-switch-trail.js';
import type { RunRecord } from '../evidence/record.js';
import { writeRecord } from '../evidence/records.js';
import { withOpenFinding, writeFinding } from '../findings/finding-files.js';
import { findingOf } from '../findings/finding-text.js';
import type { Pinned } from '../journal/entries.js';
import { engageKillSwitch } from '../journal/kill-switch.js';
import { clearInflight } from '../journal/run-folders.js';
import type { Root } from '../platform/root.js';
import { SmithError } from '../shared/errors.js';
import { cardOf } from '../shared/target.js';
import { escalation } from './messages.js';
import type { Outside } from './outside.js';
import type { TurnedAway } from './run-request.js';
import { postToSlack, slackIsSetUp } from './slack-post.js';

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

const SLACK_ATTEMPTS = 3;
const SLACK_PAUSE_MS = 1500;

type Publisher = Pick<Outside, 'auditInject' | 'tellSlack' | 'escalate' | 'withOpenFinding' | 'store'>;

/** A zone keeps a run in its journal alone. Control has the evidence, and so the zone's checkout stays clean. */
const inZone = (rootNow: () => Root, runId: string): Publisher => ({
  auditInject: () => Promise.resolve(),
  tellSlack: () => Promise.resolve(false),
  escalate: () => Promise.resolve(),
  withOpenFinding: (record) => record,
  store() {
    clearInflight(rootNow(), runId);
    return Promise.resolve({ record_path: '', finding_path: null, audit_head: '' });
  },
});

export function publisher(rootNow: () => Root, runId: string, pinned: Pinned): Publisher {
  if (pinned.grant) return inZone(rootNow, runId);

  /** Writing there would make a second root, and the run would be recorded in both. */
  function existingRoot(): Root {
    const root = rootNow();
    if (existsSync(root.dir)) return root;
    throw new SmithError('The root is gone. Run "smith recover" where it is now, to record the run there.');
  }

  /** After the announcement, a Slack failure changes nothing else. */
  async function tellSlack(text: string): Promise<boolean> {
    try {
      if (slackIsSetUp()) await postToSlack(pinned.slack, rootNow().home, text);
      return true;
    } catch {
      return false;
    }
  }

  async function halt(): Promise<void> {
    const root = existingRoot();
    engageKillSwitch(
      root,
      'smith',
      `Recovery of ${pinned.target.id} is not confirmed (run ${runId}). Run "smith recover".`,
    );
    await auditKillSwitch(root);
  }

  async function storeRecord(root: Root, judged: RunRecord): ReturnType<Outside['store']> {
    const { record, ...stored } = writeRecord(root, judged);
    const { target, verdict, restore_confirmed } = record;
    const event = { event: 'record', target, run_id: runId, verdict, restore_confirmed, ...stored } as const;
    const audit_head = await appendAudit(root, event, { key: `record:${runId}` });
    const finding = findingOf(record, stored.path);
    const finding_path = finding && writeFinding(root, finding);
    if (restore_confirmed === false) await halt();
    return { record_path: stored.path, finding_path, audit_head };
  }

  return {
    tellSlack,

    async auditInject() {
      const { id: target, inject } = pinned.target;
      await appendAudit(rootNow(), { event: 'inject', target, run_id: runId, action: inject.name });
    },

    async escalate(detail) {
      const halted = halt().catch(() => undefined);
      const text = escalation(cardOf(pinned.target), runId, detail);
      for (let attempt = 1; !(await tellSlack(text)) && attempt < SLACK_ATTEMPTS; attempt++)
        await sleep(SLACK_PAUSE_MS);
      await halted;
    },

    withOpenFinding(record) {
      try {
        return withOpenFinding(rootNow(), record);
      } catch {
        // A second finding is better than a run with no record.
        return record;
      }
    },

    async store(ending: RunRecord | TurnedAway) {
      const root = existingRoot();
      if ('outcome' in ending && ending.outcome === 'refused')
        await auditRefusal(root, ending, runId, pinned.requested_by);
      const stored = 'outcome' in ending ? null : await storeRecord(root, ending);
      clearInflight(root, runId);
      return stored;
    },
  };
}
