// This module keeps each clone to its role and scope, and holds the activities that all roles share. The rights come
// from Temporal's record of the clone, so a clone cannot claim others.
import { activityInfo, ApplicationFailure } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { readSavedQuota } from '../../adapters/clones/files.js';
import { loadRegistry } from '../../adapters/config/registry.js';
import { appendAudit } from '../../adapters/evidence/audit-log.js';
import { readRecords } from '../../adapters/evidence/records.js';
import type { Root } from '../../adapters/root/root.js';
import { currentRun } from '../../adapters/run/current.js';
import { type Charter, type CloneReport, type Role, ROLES, type Subject } from '../../domain/clones/clone.js';
import { covers, scopeKind, runScope, type Scope } from '../../domain/clones/scope.js';
import { isSecretsManager } from '../../domain/hard-deny.js';
import { quotaId } from '../../domain/ids.js';
import { hasTimeline } from '../../domain/record.js';
import type { Target } from '../../domain/target.js';

export interface Caller extends Charter {
  clone: string;
}

/** Names the calling clone, and throws unless it has one of these roles and the subject is in its scope. */
export type Authorise = (roles: readonly Role[], subject?: Subject) => Promise<Caller>;

export interface ReportActivity {
  writeCloneReport: (report: CloneReport) => Promise<void>;
}

export interface CommonActivities extends ReportActivity {
  isCounted: () => Promise<boolean>;
}

/** The same for every attempt of one activity, so that a retry adds no second audit line. */
export function retryKey(): string {
  const { workflowExecution, activityId } = activityInfo();
  return `${workflowExecution?.runId}/${activityId}`;
}

const denied = (message: string): Error => ApplicationFailure.nonRetryable(message, 'OutsideRights');

function isInScope(root: Root, scope: Scope, { target, run_id }: Subject): boolean {
  const entry = loadRegistry(root).targets.find(({ id }) => id === target);
  if (entry && scopeKind(scope) !== 'workflow') return covers(scope, entry);
  const run = currentRun(root);
  if (run?.target === target && scope === runScope(run.run_id)) return true;
  // For a run that is over, or a target that has left the registry, the record says which scopes it is in.
  return readRecords(root, { target }).records.some(
    ({ record }) => hasTimeline(record) && record.run_id === run_id && covers(scope, record),
  );
}

/** The role and scope are those that the quota gave the workflow when it started it, as Temporal has them. */
export function authoriser(root: Root, client: Client, queue: string): Authorise {
  return async (roles, subject) => {
    const { workflowId = '', runId } = activityInfo().workflowExecution ?? {};
    const { parentExecution, memo } = await client.workflow.getHandle(workflowId, runId).describe();
    if (parentExecution?.workflowId !== quotaId(queue)) throw denied('The quota did not start this workflow.');
    const { scope, role } = memo as unknown as Charter;
    if (!roles.includes(role)) throw denied(`An ${role} may not do this.`);
    if (subject && !isInScope(root, scope, subject)) throw denied(`${subject.target} is outside ${scope}.`);
    return { clone: workflowId, scope, role };
  };
}

/** The registry's targets in a scope. A run's scope holds its target, for as long as the run is live. */
export function targetsIn(root: Root, scope: Scope): Target[] {
  const run = currentRun(root);
  return loadRegistry(root).targets.filter((target) =>
    covers(scope, { ...target, run_id: run?.target === target.id ? run.run_id : undefined }),
  );
}

/** A probe can be a command, so a clone reads only the targets that Smith would be allowed to touch. */
export const mayBeRead = (target: Target): boolean =>
  target.enabled && target.owner_signoff && !isSecretsManager(target.system);

export function commonActivities(root: Root, authorise: Authorise): CommonActivities {
  return {
    async writeCloneReport({ result, target, run_id = null, summary, details }) {
      const caller = await authorise(ROLES, target === undefined ? undefined : { target, run_id });
      const line = { event: 'clone_report', ...caller, result, target, run_id, summary, details } as const;
      await appendAudit(root, line, { key: retryKey() });
    },

    isCounted() {
      const id = activityInfo().workflowExecution?.workflowId;
      return Promise.resolve(readSavedQuota(root)?.state.clones.some((clone) => clone.id === id) ?? false);
    },
  };
}
