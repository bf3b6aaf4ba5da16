// This module holds the activities of the auditor, the investigator and the observer, and keeps each clone to its role
// and scope. Its rights come from Temporal's record of it, so it cannot claim others.

import { existsSync } from 'node:fs';
import { activityInfo, ApplicationFailure } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { keepConcern, readSavedQuota } from '../clones/clone-files.js';
import { effectiveQuarantine, fileProposal } from '../clones/quarantine.js';
import {
  anomaliesOf,
  approvalProblems,
  type Dossier,
  type NeighbourSample,
  type PastRun,
  RECENT_RUNS,
  refusalProblems,
} from '../clones/role-checks.js';
import {
  type Anomaly,
  type Charter,
  type CloneReport,
  covers,
  type Role,
  ROLES,
  runScope,
  type Scope,
  scopeKind,
  type Subject,
} from '../clones/roles.js';
import type { RunIdentity } from '../clones/run-events.js';
import { type AuditLine, placeOfDamage } from '../evidence/audit-lines.js';
import { appendAudit, type AuditLog, readAudit } from '../evidence/audit-log.js';
import { hasTimeline, type StoredRecord } from '../evidence/record.js';
import { readRecords } from '../evidence/records.js';
import { trustedRecords } from '../evidence/trust.js';
import { isSecretsManager } from '../faults/hard-deny.js';
import { currentRun } from '../journal/current-run.js';
import type { Root } from '../platform/root.js';
import { readRegistryAhead } from '../registry/read-ahead.js';
import { loadRegistry } from '../registry/registry.js';
import { quotaId } from '../shared/protocol.js';
import type { Target } from '../shared/target.js';
import { iso } from '../shared/text.js';
import { openSources } from '../sources/open-sources.js';

export interface Caller extends Charter {
  clone: string;
}

/** Names the calling clone, and throws unless it has one of these roles and the subject is in its scope. */
type Authorise = (roles: readonly Role[], subject?: Subject) => Promise<Caller>;

interface ReportActivity {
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
    await readRegistryAhead(root);
    if (subject && !isInScope(root, scope, subject)) throw denied(`${subject.target} is outside ${scope}.`);
    return { clone: workflowId, scope, role };
  };
}

/** The registry's targets in a scope. A run's scope holds its target, for as long as the run is live. */
function targetsIn(root: Root, scope: Scope): Target[] {
  const run = currentRun(root);
  return loadRegistry(root).targets.filter((target) =>
    covers(scope, { ...target, run_id: run?.target === target.id ? run.run_id : undefined }),
  );
}

/** A probe can be a command, so a clone reads only the targets that Smith would be allowed to touch from here. */
const mayBeRead = (target: Target): boolean =>
  target.enabled && target.owner_signoff && !target.zone && !isSecretsManager(target.system);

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

/** How far back an auditor that a person asked for looks. `smith verify` checks everything. */
const OPENING_RUNS = 5;
const DAMAGE_NAMED = 3;

export interface Examination {
  /** What the trail says against the run. */
  doubts: string[];
  /** Where the trail itself cannot be trusted. */
  gaps: string[];
}

interface AuditorWork {
  recentRunsInScope: () => Promise<(RunIdentity & { record: string })[]>;
  examineRecord: (run: Subject, path: string) => Promise<Examination>;
  examineRefusal: (run: Subject) => Promise<Examination>;
  raiseConcern: (run: Subject, problems: string[]) => Promise<void>;
}

export type AuditorActivities = AuditorWork & ReportActivity;

const chainGaps = ({ damage }: AuditLog): string[] =>
  damage.slice(0, DAMAGE_NAMED).map((found) => `${placeOfDamage(found)}: ${found.problem}`);

export function auditorActivities(root: Root, authorise: Authorise): AuditorWork {
  return {
    // From the audit log, so that a record that was deleted is looked for too.
    async recentRunsInScope() {
      const { scope } = await authorise(['auditor']);
      const targets = new Map(targetsIn(root, scope).map((target) => [target.id, target]));
      const runs = readAudit(root).lines.flatMap((line) => {
        const target = line.event === 'record' && targets.get(String(line.target));
        if (!target) return [];
        const { id, owner, project, env, blast_radius } = target;
        return [
          { run_id: String(line.run_id), target: id, owner, project, env, blast_radius, record: String(line.path) },
        ];
      });
      return runs.filter((run) => covers(scope, run)).slice(-OPENING_RUNS);
    },

    async examineRecord(run, path) {
      await authorise(['auditor'], run);
      const { records, damage, audit } = trustedRecords(root, run.target);
      // By the run's id, since a merge may have given the file another number.
      const file = records.find(({ record }) => hasTimeline(record) && record.run_id === run.run_id);
      const flaws = damage.filter((found) => found.path === (file?.path ?? path)).map(({ problem }) => problem);
      const record = file?.record;
      const isOfRun = record !== undefined && hasTimeline(record);
      if (!isOfRun && flaws.length === 0) flaws.push('The run has no record that the audit log vouches for.');
      return { doubts: isOfRun ? approvalProblems(record, audit.lines) : [], gaps: [...flaws, ...chainGaps(audit)] };
    },

    async examineRefusal(run) {
      await authorise(['auditor'], run);
      const audit = readAudit(root);
      return { doubts: refusalProblems(run.target, run.run_id, audit.lines), gaps: chainGaps(audit) };
    },

    async raiseConcern({ target, run_id }, problems) {
      const caller = await authorise(['auditor'], { target, run_id });
      await appendAudit(root, { event: 'concern', ...caller, target, run_id, problems }, { key: retryKey() });
      await keepConcern(root, { target, run_id, problems, clone: caller.clone, at: iso(Date.now()) });
    },
  };
}

/** How many targets an investigator that a person asked for looks into. */
const OPENING_TARGETS = 10;

interface InvestigatorWork {
  targetsToInvestigate: () => Promise<Subject[]>;
  gatherDossier: (subject: Subject) => Promise<Dossier>;
  proposeQuarantine: (subject: Subject, reason: string, evidence: string[]) => Promise<void>;
}

export type InvestigatorActivities = InvestigatorWork & ReportActivity;

function pastRun(record: StoredRecord, lines: AuditLine[]): PastRun {
  const run_id = hasTimeline(record) ? record.run_id : null;
  const logged = lines.filter((line) => line.event === 'anomaly' && line.run_id === run_id);
  const anomalies = new Set([...anomaliesOf(record), ...logged.map((line) => line.anomaly as Anomaly)]);
  return { run_id, timestamp: record.timestamp, verdict: record.verdict, anomalies: [...anomalies] };
}

async function healthOf(root: Root, target: Target | undefined): Promise<Dossier['health']> {
  if (!target || !mayBeRead(target)) return null;
  const sources = openSources(target, root.home);
  const [probe, service] = await Promise.all([sources.probe?.read(), sources.service?.read()]);
  return probe && service ? { probe: probe.status, service: service.status } : null;
}

export function investigatorActivities(root: Root, authorise: Authorise): InvestigatorWork {
  return {
    // Those with the latest anomalies first.
    async targetsToInvestigate() {
      const { scope } = await authorise(['investigator']);
      const anomalies = readAudit(root).lines.filter((line) => line.event === 'anomaly');
      const rank = new Map(anomalies.map((line, index) => [line.target, index]));
      const run_id = scopeKind(scope) === 'workflow' ? (currentRun(root)?.run_id ?? null) : null;
      return targetsIn(root, scope)
        .filter((target) => target.enabled)
        .sort((a, b) => (rank.get(b.id) ?? -1) - (rank.get(a.id) ?? -1))
        .slice(0, OPENING_TARGETS)
        .map(({ id }) => ({ target: id, run_id }));
    },

    async gatherDossier(subject) {
      const { scope } = await authorise(['investigator'], subject);
      const lines = readAudit(root).lines.filter((line) => line.target === subject.target);
      const { records } = readRecords(root, { target: subject.target });
      const runs = records.slice(-RECENT_RUNS).map(({ record }) => pastRun(record, lines));
      const decision = lines.findLast(
        ({ event }) => event === 'quarantine_rejected' || event === 'quarantine_released',
      );
      const decided = Date.parse(decision?.at ?? '') > Date.parse(runs.at(-1)?.timestamp ?? '');
      const target = targetsIn(root, scope).find(({ id }) => id === subject.target);
      return { runs: runs.reverse(), decided, health: await healthOf(root, target) };
    },

    async proposeQuarantine({ target, run_id }, reason, evidence) {
      const caller = await authorise(['investigator'], { target, run_id });
      const isNew = fileProposal(root, { target, reason, evidence, by: caller.clone, since: iso(Date.now()) });
      // Its own proposal may be there from an attempt that died before the audit line.
      if (!isNew && effectiveQuarantine(root, target)?.by !== caller.clone) return;
      await appendAudit(root, { event: 'quarantine_proposed', ...caller, target, run_id, reason }, { key: retryKey() });
    },
  };
}

// The experiment reads the same monitoring, so an observer keeps its own load small.
const MAX_NEIGHBOURS = 20;
const SHORTEST_POLL_MS = 500;

interface Round {
  samples: NeighbourSample[];
  leftOut: number;
  pollMs: number;
  runLive: boolean;
  /** Whether a fault may have been live by the end of the round. */
  faultLive: boolean;
}

interface ObserverWork {
  liveRunInScope: () => Promise<{ run_id: string; target: string; faultLive: boolean } | null>;
  sampleNeighbours: (run: Subject) => Promise<Round>;
}

export type ObserverActivities = ObserverWork & ReportActivity;

/** Two targets can share a probe. The one that watches the touched part is meant to turn, and shows no harm. */
function sharesProbe(neighbour: Target, probe: NeighbourSample['probe'], faulted: Target | undefined): boolean {
  const identity = (target: Target, key: typeof probe): string =>
    JSON.stringify([target[key], typeof target[key] === 'string' && target.snapshot_source]);
  return faulted !== undefined && identity(neighbour, probe) === identity(faulted, 'probe');
}

function readProbes(root: Root, neighbour: Target, faulted: Target | undefined): Promise<NeighbourSample>[] {
  const sources = openSources(neighbour, root.home);
  return (['probe', 'service_probe'] as const)
    .filter((probe) => !sharesProbe(neighbour, probe, faulted))
    .flatMap(
      (probe) =>
        (probe === 'probe' ? sources.probe : sources.service)?.read().then((sample) => {
          const sampledAt = sample.status === 'unknown' ? null : sample.sampledAt;
          return { target: neighbour.id, probe, status: sample.status, sampledAt };
        }) ?? [],
    );
}

export function observerActivities(root: Root, authorise: Authorise): ObserverWork {
  return {
    async liveRunInScope() {
      const { scope } = await authorise(['observer']);
      const run = currentRun(root);
      if (!run || !targetsIn(root, scope).some(({ id }) => id === run.target)) return null;
      return { run_id: run.run_id, target: run.target, faultLive: existsSync(root.inflight) };
    },

    async sampleNeighbours(run) {
      const { scope } = await authorise(['observer'], run);
      const targets = targetsIn(root, scope);
      const faulted = targets.find(({ id }) => id === run.target);
      // Those of the same project first, since they are the likeliest to be hurt.
      const isClose = (target: Target): number => Number(target.project === faulted?.project);
      const others = targets.filter((target) => target !== faulted && mayBeRead(target));
      const neighbours = others.sort((a, b) => isClose(b) - isClose(a)).slice(0, MAX_NEIGHBOURS);

      const samples = await Promise.all(neighbours.flatMap((neighbour) => readProbes(root, neighbour, faulted)));
      const shortestSeconds = Math.min(10, ...neighbours.map((neighbour) => neighbour.poll_interval_seconds));
      return {
        samples,
        leftOut: others.length - neighbours.length,
        pollMs: Math.max(shortestSeconds * 1000, SHORTEST_POLL_MS),
        runLive: currentRun(root)?.run_id === run.run_id,
        faultLive: existsSync(root.inflight),
      };
    },
  };
}
