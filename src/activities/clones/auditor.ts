// This module holds the auditor clone's activities, which check a run's record, its approval and the audit chain.

import { keepConcern } from '../../adapters/clones/files.js';
import { appendAudit, type AuditLog, readAudit } from '../../adapters/evidence/audit-log.js';
import { trustedRecords } from '../../adapters/evidence/trust.js';
import type { Root } from '../../adapters/root/root.js';
import { placeOfDamage } from '../../domain/audit.js';
import { approvalDoubts, refusalDoubts } from '../../domain/clones/approval-trail.js';
import type { Subject } from '../../domain/clones/clone.js';
import { covers } from '../../domain/clones/scope.js';
import type { RunIdentity } from '../../domain/events.js';
import { hasTimeline } from '../../domain/record.js';
import { iso } from '../../domain/text.js';
import { type Authorise, type ReportActivity, retryKey, targetsIn } from './rights.js';

/** How far back an auditor that a person asked for looks. `smith verify` checks everything. */
const OPENING_RUNS = 5;
const DAMAGE_NAMED = 3;

export interface Examination {
  /** What the trail says against the run. */
  doubts: string[];
  /** Where the trail itself cannot be trusted. */
  gaps: string[];
}

interface Own {
  recentRunsInScope: () => Promise<(RunIdentity & { record: string })[]>;
  examineRecord: (run: Subject, path: string) => Promise<Examination>;
  examineRefusal: (run: Subject) => Promise<Examination>;
  raiseConcern: (run: Subject, problems: string[]) => Promise<void>;
}

export type AuditorActivities = Own & ReportActivity;

const chainGaps = ({ damage }: AuditLog): string[] =>
  damage.slice(0, DAMAGE_NAMED).map((found) => `${placeOfDamage(found)}: ${found.problem}`);

export function auditorActivities(root: Root, authorise: Authorise): Own {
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
      return { doubts: isOfRun ? approvalDoubts(record, audit.lines) : [], gaps: [...flaws, ...chainGaps(audit)] };
    },

    async examineRefusal(run) {
      await authorise(['auditor'], run);
      const audit = readAudit(root);
      return { doubts: refusalDoubts(run.target, run.run_id, audit.lines), gaps: chainGaps(audit) };
    },

    async raiseConcern({ target, run_id }, problems) {
      const caller = await authorise(['auditor'], { target, run_id });
      await appendAudit(root, { event: 'concern', ...caller, target, run_id, problems }, { key: retryKey() });
      await keepConcern(root, { target, run_id, problems, clone: caller.clone, at: iso(Date.now()) });
    },
  };
}
