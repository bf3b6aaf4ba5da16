// This module holds the activities behind an `approve` signal: checking its signature, and logging one that was refused.
import { appendAudit } from '../../adapters/evidence/audit-log.js';
import { takeApproval } from '../../adapters/signing/two-signers.js';
import { currentExecution, type WorkerContext } from '../context.js';

export interface AnswerActivities {
  /** The signer, or else why the approval does not count. */
  checkApproval(this: void, id: string, signature: string): Promise<{ by: string } | string>;
  auditRefusedApproval(
    this: void,
    refused: { run_id: string; target: string | null; by: string; reason: string },
    count: number,
  ): Promise<void>;
}

export const answerActivities = ({ root }: WorkerContext): AnswerActivities => ({
  checkApproval(id, signature) {
    const approval = takeApproval(root, id, signature);
    return Promise.resolve(typeof approval === 'string' ? approval : { by: approval.by });
  },

  async auditRefusedApproval(refused, count) {
    const key = `approval_refused:${currentExecution()}:${count}`;
    await appendAudit(root, { event: 'approval_refused', ...refused }, { key });
  },
});
