// This module is the workflow of every clone. It takes events from the quota, and hands them to its role: auditor,
// investigator or observer.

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
import type {
  AuditorActivities,
  CommonActivities,
  Examination,
  InvestigatorActivities,
  ObserverActivities,
} from '../activities/clone-roles.js';
import { CLONE, type CloneProgress, isScopeEvent, QUOTA } from '../clones/quota-messages.js';
import {
  closingReport,
  evidenceIn,
  quarantineReason,
  noteBaseline,
  noteRound,
  type Watch,
} from '../clones/role-checks.js';
import {
  anomaliesIn,
  type Anomaly,
  type Charter,
  covers,
  isGuardedRefusal,
  type News,
  type Scope,
  type ScopeEvent,
  scopeKind,
  type Subject,
  type TeardownReason,
} from '../clones/roles.js';
import type { RunIdentity } from '../clones/run-events.js';
import { quotaId } from '../shared/protocol.js';

/** `announce` puts an event on the feed, where a gap in the trail calls an investigator. */
function auditor(tools: AuditorActivities, scope: Scope, announce: (gap: ScopeEvent) => Promise<void>): RoleWork {
  async function conclude(run: RunIdentity, what: string, { doubts, gaps }: Examination): Promise<void> {
    const { run_id, target, owner, project, env, blast_radius } = run;
    const problems = [...doubts, ...gaps];
    if (problems.length > 0) await tools.raiseConcern({ target, run_id }, problems);
    const summary = `Checked ${what} of ${target} and the audit chain: ${problems.length > 0 ? 'raised a concern' : 'all is in order'}.`;
    await tools.writeCloneReport({ result: 'audited', target, run_id, summary });
    if (gaps.length > 0) {
      await announce({ type: 'audit_gap', run_id, target, owner, project, env, blast_radius, at: Date.now() });
    }
  }

  async function auditRecord(run: RunIdentity & { record: string }): Promise<void> {
    const { target, run_id, record } = run;
    await conclude(
      run,
      'the record, the verdict and the approval',
      await tools.examineRecord({ target, run_id }, record),
    );
  }

  return {
    awaits: () =>
      scopeKind(scope) === 'workflow' ? "the run's record" : 'the next record or guarded refusal in its scope',
    async open() {
      for (const run of await tools.recentRunsInScope()) await auditRecord(run);
    },
    async take(event) {
      if (event.type === 'run_finished') await auditRecord(event);
      // A refusal ends the run, and goes to the squad's auditor.
      if (isGuardedRefusal(event) && scopeKind(scope) !== 'workflow') {
        await conclude(
          event,
          'the refusal',
          await tools.examineRefusal({ target: event.target, run_id: event.run_id }),
        );
      }
    },
  };
}

function investigator(tools: InvestigatorActivities): RoleWork {
  async function investigate(subject: Subject, reported: Anomaly[]): Promise<void> {
    const dossier = await tools.gatherDossier(subject);
    const details = evidenceIn(dossier);
    const whyQuarantine = quarantineReason(dossier, reported);
    if (whyQuarantine) await tools.proposeQuarantine(subject, whyQuarantine, details);

    const cause = reported.length > 0 ? ` after ${reported.join(', ')}` : '';
    const summary = `Looked into ${subject.target}${cause}: ${whyQuarantine ? 'it should be quarantined' : 'no grounds for a quarantine'}.`;
    await tools.writeCloneReport({ result: 'investigated', ...subject, summary, details });
  }

  return {
    awaits: () => 'the next anomaly in its scope',
    async open() {
      for (const subject of await tools.targetsToInvestigate()) await investigate(subject, []);
    },
    async take(event) {
      const anomalies = anomaliesIn(event);
      if (anomalies.length > 0) await investigate({ target: event.target, run_id: event.run_id }, anomalies);
    },
  };
}

/** Carried over when the clone continues as new in the middle of a long fault. */
interface ObserverMemory {
  watch?: Watch;
  pollMs?: number;
}

function observer(tools: ObserverActivities, memory: ObserverMemory): RoleWork {
  const underFault = (): Watch | undefined => (memory.watch?.faultAt ? memory.watch : undefined);

  function watchOf({ run_id, target }: Pick<ScopeEvent, 'run_id' | 'target'>): Watch {
    if (memory.watch?.run_id !== run_id) memory.watch = { run_id, target, faultAt: null, tracks: [], leftOut: 0 };
    return memory.watch;
  }

  async function takeBaseline(watch: Watch): Promise<void> {
    const { samples, faultLive } = await tools.sampleNeighbours({ run_id: watch.run_id, target: watch.target });
    if (!faultLive) noteBaseline(watch, samples);
  }

  /** False once the run is over. */
  async function sample(watch: Watch): Promise<boolean> {
    const round = await tools.sampleNeighbours({ run_id: watch.run_id, target: watch.target });
    memory.pollMs = round.pollMs;
    watch.leftOut = round.leftOut;
    const harm = noteRound(watch, round.samples);
    if (harm) await tools.writeCloneReport(harm);
    return round.runLive;
  }

  async function close(): Promise<void> {
    const watch = underFault();
    delete memory.watch;
    if (watch) await tools.writeCloneReport(closingReport(watch));
  }

  async function poll(watch: Watch): Promise<void> {
    let goesOn = false;
    try {
      goesOn = await sample(watch);
    } finally {
      // Events are best effort, so the watch does not count on one to end it.
      if (!goesOn) await close();
    }
  }

  async function follow(watch: Watch, faultAt: number): Promise<void> {
    watch.faultAt ??= faultAt;
    await poll(watch);
  }

  return {
    awaits: () =>
      underFault() ? 'the end of the live fault, and sampling its neighbours' : 'the next fault in its scope',
    async open() {
      const run = await tools.liveRunInScope();
      if (run) await (run.faultLive ? follow(watchOf(run), Date.now()) : takeBaseline(watchOf(run)));
    },
    async take(event) {
      if (event.type === 'run_started' || event.type === 'fault_live') {
        if (memory.watch?.run_id !== event.run_id) await close();
        await (event.type === 'run_started' ? takeBaseline(watchOf(event)) : follow(watchOf(event), event.at));
      } else if (memory.watch?.run_id === event.run_id) {
        // Monitoring lags, so harm may show only as the fault ends.
        if (underFault()) await sample(memory.watch);
        await close();
      }
    },
    next() {
      const watch = underFault();
      return watch && { inMs: memory.pollMs ?? 1000, work: () => poll(watch) };
    },
    close,
  };
}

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

/** A role's work. Its function is given that role's activities and no others. */
interface RoleWork {
  /** What it waits for, as the end of a sentence that starts with "Awaiting". */
  awaits(): string;
  /** The first pass of a clone that a person asked for, over what is there already. */
  open(): Promise<void>;
  take(event: ScopeEvent): Promise<void>;
  /** Work to do if no event comes first. */
  next?(): { inMs: number; work: () => Promise<void> } | undefined;
  /** Writes its closing report, when it is torn down. */
  close?(): Promise<void>;
}
