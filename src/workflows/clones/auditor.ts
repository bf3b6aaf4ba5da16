// This module is the auditor's work: it checks each finished run's record and approval, and the audit chain.
import type { AuditorActivities, Examination } from '../../activities/clones/auditor.js';
import { isGuardedRefusal, type ScopeEvent } from '../../domain/clones/clone.js';
import { scopeKind, type Scope } from '../../domain/clones/scope.js';
import type { RunIdentity } from '../../domain/events.js';
import type { RoleWork } from './role-work.js';

/** `announce` puts an event on the feed, where a gap in the trail calls an investigator. */
export function auditor(
  tools: AuditorActivities,
  scope: Scope,
  announce: (gap: ScopeEvent) => Promise<void>,
): RoleWork {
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
