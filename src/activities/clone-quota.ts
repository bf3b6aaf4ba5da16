// This module is a worker's side of the quota. Its activities look at the world and write down decisions, and decide
// nothing. It sends the quota the events of the worker's runs, and no run ever waits for that.

import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { announceWorker, readSavedQuota, saveQuota } from '../clones/clone-files.js';
import { ensureQuota, signalQuota } from '../clones/quota-client.js';
import { CLONE, type CloneProgress, QUOTA, type QuotaStatus } from '../clones/quota-messages.js';
import { type Clone, emptyQuota, type Facts, type QuotaAuditEvent, type QuotaState } from '../clones/quota-state.js';
import { type PinnedPolicy, readPolicy } from '../clones/replication-policy.js';
import { scopeKind, matchScope, type Placed, runScope, type Scope, scopesOf } from '../clones/roles.js';
import type { RunEvent } from '../clones/run-events.js';
import { appendFromWorkflow } from '../evidence/audit-log.js';
import { currentRun } from '../journal/current-run.js';
import { isKillSwitchEngaged } from '../journal/kill-switch.js';
import { logError } from '../platform/log.js';
import type { Root } from '../platform/root.js';
import { readRegistryAhead } from '../registry/read-ahead.js';
import { loadRegistry } from '../registry/registry.js';
import { quotaId } from '../shared/protocol.js';
import {
  auditorActivities,
  authoriser,
  commonActivities,
  investigatorActivities,
  observerActivities,
  retryKey,
} from './clone-roles.js';

/** A pass is bounded well below this, so a clone that is still there is stuck. */
const DEPARTURE_LIMIT_MS = 300_000;

export interface QuotaActivities {
  loadQuota: () => Promise<QuotaState>;
  surveyQuota: (named: Scope[], clones: Clone[]) => Promise<Facts>;
  commitQuota: (state: QuotaState, audit: QuotaAuditEvent[]) => Promise<void>;
}

export interface QuotaSetting {
  root: Root;
  client: Client;
  queue: string;
  pinned: PinnedPolicy;
}

function surveyScopes(root: Root, named: Scope[], clones: Clone[]): Pick<Facts, 'liveRun' | 'matches' | 'vacant'> {
  if (named.length === 0 && clones.length === 0) return { liveRun: null, matches: {}, vacant: [] };
  const { targets, broken, problems } = loadRegistry(root);
  const run = currentRun(root);
  const { owner = '', project = '' } = targets.find(({ id }) => id === run?.target) ?? {};
  const liveRun: Placed | null = run && { run_id: run.run_id, owner, project };

  const known = [
    ...targets.filter((target) => target.enabled).flatMap(scopesOf),
    ...(run ? [runScope(run.run_id)] : []),
  ];
  const unreadable = { problem: 'The registry cannot be read. "smith validate" says why.' };
  const matches = named.map((scope) => [scope, problems.length > 0 ? unreadable : matchScope(scope, known)] as const);
  // A registry that is half edited says nothing of who has targets left.
  const isSure = problems.length === 0 && broken.length === 0;
  const vacant = clones
    .map(({ scope }) => scope)
    .filter((scope) => scopeKind(scope) !== 'workflow' && !known.includes(scope));
  return { liveRun, matches: Object.fromEntries(matches), vacant: isSure ? vacant : [] };
}

async function hasEnded(client: Client, { id, leaving }: Clone): Promise<boolean> {
  const handle = client.workflow.getHandle(id);
  try {
    if ((await handle.describe()).status.name !== 'RUNNING') return true;
    if (!leaving || Date.now() - leaving.at < DEPARTURE_LIMIT_MS) return false;
    await handle.terminate('It did not leave when it was told to.');
    return true;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return true;
    throw error;
  }
}

function quotaActivities({ root, client, queue, pinned }: QuotaSetting): QuotaActivities {
  return {
    loadQuota() {
      const saved = readSavedQuota(root);
      return Promise.resolve({ ...emptyQuota(), ...(saved?.queue === queue ? saved.state : {}) });
    },

    async surveyQuota(named, clones) {
      if (named.length + clones.length > 0) await readRegistryAhead(root);
      const ended = await Promise.all(clones.map(async (clone) => ((await hasEnded(client, clone)) ? [clone.id] : [])));
      return {
        now: Date.now(),
        policy: pinned.policy,
        policyChanged: pinned.hash === null || readPolicy(root).hash !== pinned.hash,
        killSwitch: isKillSwitchEngaged(root),
        ended: ended.flat(),
        ...surveyScopes(root, named, clones),
      };
    },

    async commitQuota(state, audit) {
      for (const [index, line] of audit.entries())
        await appendFromWorkflow(root, line, { key: `${retryKey()}/${index}` });
      saveQuota(root, { queue, state });
    },
  };
}

/** Past this many unsent events, as when Temporal is down, new ones are dropped. */
const MAX_UNSENT = 200;
const DRAIN_POLL_MS = 30;

export interface Clones {
  /** The worker cleans their errors, as it does those of every activity. */
  activities: Record<string, (...args: never[]) => Promise<unknown>>;
  /** Call before the worker polls. It starts the quota, and has a cold start reap the clones. Never rejects. */
  start(): Promise<void>;
  /** Returns at once and never throws. Events are sent in order, and restart a quota that was terminated. */
  publish(event: RunEvent): void;
  /** Waits until the events are sent and the clones have worked through them. Never rejects. */
  drain(timeoutMs: number): Promise<void>;
}

async function isSettled(client: Client, queue: string): Promise<boolean> {
  const status = (): Promise<QuotaStatus> => client.workflow.getHandle(quotaId(queue)).query(QUOTA.status);
  const before = await status();
  if (before.busy || before.clones.some((clone) => clone.leaving)) return false;
  if (before.clones.length === 0) return true;
  const progress = await Promise.all(
    before.clones.map(({ id }) => client.workflow.getHandle(id).query<CloneProgress>(CLONE.status)),
  );
  if (progress.some(({ busy }) => busy)) return false;
  // An auditor's last act may have been to call an investigator.
  return JSON.stringify(await status()) === JSON.stringify(before);
}

function isColdStart(root: Root): boolean {
  try {
    return announceWorker(root) === 'cold';
  } catch {
    // A root that cannot be written must not keep a worker from starting, and restoring.
    return true;
  }
}

/** The clones' side of one worker. The replication policy is hashed here, once. */
export function createClones({ root, client, queue }: { root: Root; client: Client; queue: string }): Clones {
  const authorise = authoriser(root, client, queue);
  const activities = {
    ...quotaActivities({ root, client, queue, pinned: readPolicy(root) }),
    ...commonActivities(root, authorise),
    ...observerActivities(root, authorise),
    ...auditorActivities(root, authorise),
    ...investigatorActivities(root, authorise),
  };
  let sending = Promise.resolve();
  let unsent = 0;
  let hasPublished = false;

  async function awaitIdle(deadline: number): Promise<void> {
    await sending;
    while (Date.now() < deadline && !(await client.withDeadline(deadline, () => isSettled(client, queue)))) {
      await sleep(DRAIN_POLL_MS);
    }
  }

  return {
    activities,

    async start() {
      const started = isColdStart(root) ? signalQuota(client, queue, QUOTA.coldStart) : ensureQuota(client, queue);
      // A quota that Temporal turns away must not keep a worker from its runs. The next event or request starts it.
      await started.catch((error: unknown) => logError('the clone quota did not start', error));
    },

    publish(event) {
      if (unsent >= MAX_UNSENT) return;
      unsent++;
      hasPublished = true;
      sending = sending
        .then(() => signalQuota(client, queue, QUOTA.event, event))
        .catch(() => undefined)
        .then(() => void unsent--);
    },

    async drain(timeoutMs) {
      if (!hasPublished) return;
      const timeout = sleep(timeoutMs, undefined, { ref: false });
      await Promise.race([awaitIdle(Date.now() + timeoutMs).catch(() => undefined), timeout]);
    },
  };
}
