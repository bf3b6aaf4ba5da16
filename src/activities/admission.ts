import { definitionHash } from '../adapters/config/definition.js';
import { loadSettings } from '../adapters/config/settings.js';
import { appendAudit } from '../adapters/evidence/audit-log.js';
import { currentRun, noteLatestRun } from '../adapters/run/current.js';
import { RunFolder } from '../adapters/run/folder.js';
import { readInflight } from '../adapters/run/inflight.js';
import { postToSlack, slackIsSetUp } from '../adapters/slack/post.js';
import { hostId } from '../adapters/system/processes.js';
import { safeMessage } from '../domain/errors.js';
import { announcement } from '../domain/messages.js';
import type { Outcome, Preflight, RunRequest, TurnedAway } from '../domain/run.js';
import type { Target } from '../domain/target.js';
import { conclude } from '../run/conclude.js';
import type { Rival } from '../run/gates.js';
import { checkGates, refusedAt } from '../run/preflight.js';
import { auditRefusal } from '../run/refusal.js';
import { takeSlot } from '../temporal/control-client.js';
import { currentExecution, type WorkerContext } from './context.js';

export type Admission =
  | { kind: 'checked'; preflight: Preflight; host: string | null; link: string | null }
  | { kind: 'wait' }
  /** The workflow was reset to before its gates. */
  | { kind: 'over'; outcome: Outcome };

export interface AdmissionActivities {
  admit(
    this: void,
    runId: string,
    request: RunRequest,
    timing: { isLate: boolean; mayWait: boolean },
  ): Promise<Admission>;
  announce(this: void, runId: string): Promise<'slack' | 'printed_only' | TurnedAway>;
  awaitApproval(this: void, runId: string): Promise<void>;
  auditDecision(
    this: void,
    runId: string,
    decision: { event: 'approval' | 'decline'; by: string; reason: string | null },
  ): Promise<void>;
  recheckGates(this: void, runId: string): Promise<{ refusal: TurnedAway | null; host: string | null }>;
}

const TOO_LATE = 'No worker took this run up in time, and a run is never made up late. Start it again.';

const hostFor = (target: Target | undefined): string | null => (target && !target.host_independent ? hostId() : null);

export function admissionActivities(context: WorkerContext): AdmissionActivities {
  const { root, client, queue } = context;

  async function findRival(runId: string): Promise<Rival | null> {
    const inflight = readInflight(root) && currentRun(root);
    if (inflight) return inflight;
    const holder = await takeSlot(client, queue, runId, (other) => new RunFolder(root, other).has('outcome'));
    return holder === runId ? null : { run_id: holder, stranded: false };
  }

  function pin(runId: string, request: RunRequest, target: Target): void {
    new RunFolder(root, runId).commit('pinned', {
      target,
      definition_hash: definitionHash(target),
      slack: loadSettings(root).settings.slack,
      requested_by: request.requested_by,
      started_at: Date.now(),
      execution: currentExecution(),
    });
    const run = context.driven(runId);
    run.folder.renewLease();
    run.enter('preflight');
    noteLatestRun(root, runId);
    context.publish(runId, target, { type: 'run_started' });
  }

  return {
    async admit(runId, request, { isLate, mayWait }) {
      const outcome = new RunFolder(root, runId).read('outcome');
      if (outcome) return { kind: 'over', outcome };
      const earlier = context.open(runId);
      if (earlier && earlier.pinned.execution !== currentExecution()) {
        return { kind: 'over', outcome: await conclude(context.driven(runId), 'workflow') };
      }

      const options = { live: true, pinned: earlier?.target, findRival: () => findRival(runId) };
      const { preflight, target } = isLate
        ? refusedAt(request.target, 'expired', TOO_LATE)
        : await checkGates(root, request.target, options);
      if (preflight.refusal?.gate === 'concurrency' && mayWait) return { kind: 'wait' };
      if (target) pin(runId, request, earlier?.target ?? target);
      if (preflight.refusal) {
        await auditRefusal(root, preflight.refusal, runId, request.requested_by);
        if (preflight.card)
          context.publish(runId, preflight.card, { type: 'run_refused', gate: preflight.refusal.gate });
      }
      return { kind: 'checked', preflight, host: hostFor(target), link: context.linkTo(runId, currentExecution()) };
    },

    async announce(runId) {
      const run = context.driven(runId);
      if (run.folder.has('stop')) return 'printed_only';
      run.enter('announcing');
      if (!slackIsSetUp()) return run.folder.settle('announced', 'printed_only');
      try {
        const text = announcement(run.card, {
          id: runId,
          requestedBy: run.pinned.requested_by,
          link: context.linkTo(runId, currentExecution()),
        });
        if (!run.folder.has('announced')) await postToSlack(run.pinned.slack, root.home, text);
        return run.folder.settle('announced', 'slack');
      } catch (error) {
        const reason = `The announcement could not be posted, and no run goes unannounced. ${safeMessage(error)}`;
        return { outcome: 'refused', target: run.target.id, gate: 'announcement', reason };
      }
    },

    awaitApproval: (runId) => Promise.resolve(context.driven(runId).enter('awaiting_approval')),

    async auditDecision(runId, decision) {
      const { folder, target } = context.driven(runId);
      await appendAudit(root, { ...decision, target: target.id, run_id: runId }, { key: `decision:${runId}` });
      if (decision.event === 'approval') folder.write('approved_by', decision.by);
    },

    async recheckGates(runId) {
      const run = context.driven(runId);
      const { target } = run;
      run.enter('preflight');
      const checked = await checkGates(root, target.id, {
        live: true,
        pinned: target,
        findRival: () => findRival(runId),
      }).catch((error: unknown) => refusedAt(target.id, 'enrolled', safeMessage(error)));
      return { refusal: checked.preflight.refusal, host: hostFor(target) };
    },
  };
}
