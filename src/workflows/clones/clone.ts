// This module is the workflow of every clone. It takes events from the quota, and hands them to its role's work.
import {
  ActivityFailure,
  condition,
  continueAsNew,
  defineQuery,
  defineSignal,
  getExternalWorkflowHandle,
  isCancellation,
  proxyActivities,
  setCurrentDetails,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { AuditorActivities } from '../../activities/clones/auditor.js';
import type { InvestigatorActivities } from '../../activities/clones/investigator.js';
import type { ObserverActivities } from '../../activities/clones/observer.js';
import type { CommonActivities } from '../../activities/clones/rights.js';
import type { Charter, News, ScopeEvent, TeardownReason } from '../../domain/clones/clone.js';
import { isScopeEvent } from '../../domain/clones/quota-commands.js';
import { CLONE, type CloneProgress, QUOTA } from '../../domain/clones/quota-protocol.js';
import { covers } from '../../domain/clones/scope.js';
import { quotaId } from '../../domain/ids.js';
import { auditor } from './auditor.js';
import { investigator } from './investigator.js';
import { observer, type ObserverMemory } from './observer.js';
import type { RoleWork } from './role-work.js';

// Bounded, so that a clone that is told to leave always does.
const activities = proxyActivities<CommonActivities & ObserverActivities & AuditorActivities & InvestigatorActivities>({
  startToCloseTimeout: '30s',
  retry: { initialInterval: '200ms', maximumAttempts: 3 },
});

/** After this long with no message, a clone checks that a quota still counts it. */
const ROLL_CALL = '10m';

export interface CloneInput extends Charter {
  /** Whether to begin with a pass over what is there already. */
  opening: boolean;
  carried?: { memory: ObserverMemory; events: number };
}

function workOf({ role, scope }: Charter, memory: ObserverMemory): RoleWork {
  const { writeCloneReport } = activities;
  switch (role) {
    case 'observer': {
      const { liveRunInScope, sampleNeighbours } = activities;
      return observer({ writeCloneReport, liveRunInScope, sampleNeighbours }, memory);
    }
    case 'auditor': {
      const { recentRunsInScope, examineRecord, examineRefusal, raiseConcern } = activities;
      const quota = getExternalWorkflowHandle(quotaId(workflowInfo().taskQueue));
      const tools = { writeCloneReport, recentRunsInScope, examineRecord, examineRefusal, raiseConcern };
      return auditor(tools, scope, (gap) => quota.signal(QUOTA.event, gap));
    }
    case 'investigator': {
      const { targetsToInvestigate, gatherDossier, proposeQuarantine } = activities;
      return investigator({ writeCloneReport, targetsToInvestigate, gatherDossier, proposeQuarantine });
    }
  }
}

/** A pass that fails says so in the audit log, and does not end the clone. */
async function attempt(pass: () => Promise<void> | undefined): Promise<void> {
  try {
    await pass();
  } catch (error) {
    if (isCancellation(error)) throw error;
    const cause = error instanceof ActivityFailure ? error.cause?.message : 'The quota workflow could not be reached.';
    const report = { result: 'pass_failed', summary: `A pass could not be finished. ${cause ?? ''}`.trim() } as const;
    await activities.writeCloneReport(report).catch(() => undefined);
  }
}

/** A read-only watcher with one scope and one role. It ends with the reason for its teardown. */
export async function clone({ scope, role, opening, carried }: CloneInput): Promise<TeardownReason> {
  const memory = carried?.memory ?? {};
  const work = workOf({ scope, role }, memory);
  const passes: (() => Promise<void>)[] = opening ? [() => work.open()] : [];
  let events = carried?.events ?? 0;
  let leave: TeardownReason | undefined;

  setHandler(defineSignal<[Partial<News> | null | undefined]>(CLONE.news), (news) => {
    const sent: unknown[] = Array.isArray(news?.events) ? news.events : [];
    const isOurs = (event: unknown): event is ScopeEvent => isScopeEvent(event) && covers(scope, event);
    passes.push(...sent.filter(isOurs).map((event) => () => work.take(event)));
    events += sent.length;
    leave ??= news?.leave;
  });
  setHandler(defineQuery<CloneProgress>(CLONE.status), () => ({ busy: passes.length > 0, events }));
  const hasNews = (): boolean => passes.length > 0 || leave !== undefined;

  // Passes come before leaving, so that a clone finishes what it was spawned for.
  while (passes.length > 0 || !leave) {
    const [pass] = passes;
    if (pass) {
      setCurrentDetails('Working on a pass.');
      await attempt(pass);
      passes.shift();
    } else if (workflowInfo().continueAsNewSuggested) {
      return continueAsNew<typeof clone>({ scope, role, opening: false, carried: { memory, events } });
    } else {
      setCurrentDetails(`Awaiting ${work.awaits()}.`);
      const next = work.next?.();
      if (await condition(hasNews, next?.inMs ?? ROLL_CALL)) continue;
      if (next) passes.push(next.work);
      else if (!(await activities.isCounted())) leave ??= 'lost';
    }
  }
  await attempt(() => work.close?.());
  return leave;
}
