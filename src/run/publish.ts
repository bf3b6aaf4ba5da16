// This module writes what a run did into the root and Slack. Every step is safe to repeat.

import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { appendAudit } from '../adapters/evidence/audit-log.js';
import { writeFinding } from '../adapters/evidence/findings.js';
import { auditKillSwitch } from '../adapters/evidence/kill-switch-trail.js';
import { writeRecord } from '../adapters/evidence/records.js';
import { engageKillSwitch } from '../adapters/root/kill-switch.js';
import type { Root } from '../adapters/root/root.js';
import { clearInflight } from '../adapters/run/inflight.js';
import { postToSlack, slackIsSetUp } from '../adapters/slack/post.js';
import { SmithError } from '../domain/errors.js';
import { findingOf } from '../domain/evidence/finding.js';
import type { Pinned } from '../domain/journal/entries.js';
import { escalation } from '../domain/messages.js';
import type { RunRecord } from '../domain/record.js';
import type { TurnedAway } from '../domain/run.js';
import { cardOf } from '../domain/target.js';
import type { Outside } from './outside.js';
import { auditRefusal } from './refusal.js';

const SLACK_ATTEMPTS = 3;
const SLACK_PAUSE_MS = 1500;

export function publisher(
  rootNow: () => Root,
  runId: string,
  pinned: Pinned,
): Pick<Outside, 'auditInject' | 'tellSlack' | 'escalate' | 'store'> {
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
