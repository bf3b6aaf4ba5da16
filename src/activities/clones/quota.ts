// This module holds the quota's activities. They look at the world and write down decisions, and decide nothing.
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { readSavedQuota, saveQuota } from '../../adapters/clones/files.js';
import { type PinnedPolicy, readPolicy } from '../../adapters/clones/replication-policy.js';
import { loadRegistry } from '../../adapters/config/registry.js';
import { appendAudit } from '../../adapters/evidence/audit-log.js';
import { isKillSwitchEngaged } from '../../adapters/root/kill-switch.js';
import type { Root } from '../../adapters/root/root.js';
import { currentRun } from '../../adapters/run/current.js';
import {
  type Clone,
  emptyQuota,
  type Facts,
  type QuotaAuditEvent,
  type QuotaState,
} from '../../domain/clones/quota-state.js';
import { scopeKind, matchScope, type Placed, runScope, type Scope, scopesOf } from '../../domain/clones/scope.js';
import { retryKey } from './rights.js';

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

export function quotaActivities({ root, client, queue, pinned }: QuotaSetting): QuotaActivities {
  return {
    loadQuota() {
      const saved = readSavedQuota(root);
      return Promise.resolve({ ...emptyQuota(), ...(saved?.queue === queue ? saved.state : {}) });
    },

    async surveyQuota(named, clones) {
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
      for (const [index, line] of audit.entries()) await appendAudit(root, line, { key: `${retryKey()}/${index}` });
      saveQuota(root, { queue, state });
    },
  };
}
