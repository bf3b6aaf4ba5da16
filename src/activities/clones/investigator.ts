// This module holds the investigator's activities, which gather a target's history and may propose a quarantine.
import { effectiveQuarantine, fileProposal } from '../../adapters/clones/quarantine.js';
import { appendAudit, readAudit } from '../../adapters/evidence/audit-log.js';
import { readRecords } from '../../adapters/evidence/records.js';
import type { Root } from '../../adapters/root/root.js';
import { currentRun } from '../../adapters/run/current.js';
import { openSources } from '../../adapters/sources/index.js';
import type { AuditLine } from '../../domain/audit.js';
import type { Anomaly, Subject } from '../../domain/clones/clone.js';
import { anomaliesOf, type Dossier, type PastRun, RECENT_RUNS } from '../../domain/clones/investigation.js';
import { scopeKind } from '../../domain/clones/scope.js';
import { hasTimeline, type StoredRecord } from '../../domain/record.js';
import type { Target } from '../../domain/target.js';
import { iso } from '../../domain/text.js';
import { type Authorise, mayBeRead, type ReportActivity, retryKey, targetsIn } from './rights.js';

/** How many targets an investigator that a person asked for looks into. */
const OPENING_TARGETS = 10;

interface Own {
  targetsToInvestigate: () => Promise<Subject[]>;
  gatherDossier: (subject: Subject) => Promise<Dossier>;
  proposeQuarantine: (subject: Subject, reason: string, evidence: string[]) => Promise<void>;
}

export type InvestigatorActivities = Own & ReportActivity;

function pastRun(record: StoredRecord, lines: AuditLine[]): PastRun {
  const run_id = hasTimeline(record) ? record.run_id : null;
  const logged = lines.filter((line) => line.event === 'anomaly' && line.run_id === run_id);
  const anomalies = new Set([...anomaliesOf(record), ...logged.map((line) => line.anomaly as Anomaly)]);
  return { run_id, timestamp: record.timestamp, verdict: record.verdict, anomalies: [...anomalies] };
}

async function healthOf(root: Root, target: Target | undefined): Promise<Dossier['health']> {
  if (!target || !mayBeRead(target)) return null;
  const sources = openSources(target, root.home);
  const [probe, service] = await Promise.all([sources.probe.read(), sources.service.read()]);
  return { probe: probe.status, service: service.status };
}

export function investigatorActivities(root: Root, authorise: Authorise): Own {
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
