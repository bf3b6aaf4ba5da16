import { setTimeout as sleep } from 'node:timers/promises';
import { engageKillSwitch } from '../adapters/root/kill-switch.js';
import { postToSlack, slackIsSetUp } from '../adapters/slack/post.js';
import { escalation } from '../domain/messages.js';
import type { Restoration } from '../domain/timeline.js';
import { auditEngagement } from './kill.js';
import type { Run } from './run.js';

const SLACK_ATTEMPTS = 3;
const SLACK_PAUSE_MS = 1500;

/** False if the post failed. After the announcement, a Slack failure changes nothing else. */
export async function tellSlack({ pinned, folder }: Run, text: string): Promise<boolean> {
  try {
    if (slackIsSetUp()) await postToSlack(pinned.slack, folder.root.home, text);
    return true;
  } catch {
    return false;
  }
}

export async function haltAfter({ folder, target }: Run): Promise<void> {
  engageKillSwitch(
    folder.root,
    'smith',
    `Recovery of ${target.id} is not confirmed (run ${folder.id}). Run "smith recover".`,
  );
  await auditEngagement(folder.root);
}

/** Needs neither the root nor a record, and waits for nobody. It is marked afterwards: twice is better than never. */
export async function escalate(run: Run, { detail = '' }: Restoration): Promise<void> {
  if (run.folder.has('escalated')) return;
  const halted = haltAfter(run).catch(() => undefined);
  for (
    let attempt = 1;
    !(await tellSlack(run, escalation(run.card, run.folder.id, detail))) && attempt < SLACK_ATTEMPTS;
    attempt++
  ) {
    await sleep(SLACK_PAUSE_MS);
  }
  run.folder.write('escalated', true);
  await halted;
}
