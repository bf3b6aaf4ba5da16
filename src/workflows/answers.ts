// This module hears the `approve` and `decline` signals, for a run and for a game day alike, and decides which one counts.
// No handler here throws or waits: what needs a worker is queued, and done in the order in which the signals came.
import { CancellationScope, condition, defineSignal, patched, setHandler, workflowInfo } from '@temporalio/workflow';
import {
  type Answer,
  type Answering,
  approvalObjection,
  type ApprovalTerms,
  type Decision,
  parseAnswer,
} from '../approvals/terms.js';
import { EXPERIMENT } from '../shared/protocol.js';
import { seconds } from '../shared/text.js';
import { activities } from './policies.js';

/** Each line costs six events, and Temporal terminates a workflow at 51,200. */
const MAX_AUDITED = 1000;

const NOT_WAITING = 'The run was not waiting for an answer.';
const MALFORMED = 'The payload must be empty, a name in quotes, or {"by": …, "reason": …}, with any "signature" whole.';
const UNSIGNED = 'The approval must be signed: use "smith approve --key FILE", or add --print for a payload to paste.';
const UNCHECKED = 'The worker could not check the signature. Its log says why.';

export class Answers {
  private readonly id = workflowInfo().workflowId;
  /** Set only while an answer is awaited. */
  private terms: ApprovalTerms | undefined;
  private decision: Decision | undefined;
  private queue: Promise<unknown> = Promise.resolve();

  /** Make it before anything is awaited: a signal with no handler is kept, and would approve in advance. */
  constructor(
    /** Null for a game day. */
    private readonly target: string | null,
    private readonly status: Answering,
    private readonly onChange: () => void,
  ) {
    setHandler(defineSignal<[unknown]>(EXPERIMENT.approve), (payload) => this.hear('approval', payload), {
      description: 'Let this go ahead and inject.',
    });
    setHandler(defineSignal<[unknown]>(EXPERIMENT.decline), (payload) => this.hear('decline', payload), {
      description: 'End this without injecting.',
    });
  }

  /** Silence is a decline. `why` is the sentence for whoever asked. */
  async wait(
    terms: ApprovalTerms,
    meanwhile: Promise<void>,
    isOver: () => boolean = () => false,
  ): Promise<{ decision: Decision; why: string }> {
    const timeoutMs = terms.timeout_seconds * 1000;
    const deadline = Date.now() + timeoutMs;
    const summary = 'Waiting for approval: see the User Metadata tab';
    this.terms = terms;
    try {
      await Promise.all([meanwhile, condition(() => this.decision !== undefined || isOver(), timeoutMs, { summary })]);
    } finally {
      this.terms = undefined;
    }
    const { decision } = this;
    if (decision && Date.now() <= deadline)
      return { decision, why: `Declined by ${decision.by}${decision.reason ? `: ${decision.reason}` : '.'}` };
    const why = `No answer came within ${seconds(terms.timeout_seconds)}.`;
    return { decision: { event: 'decline', by: 'smith', reason: why }, why };
  }

  /** Resolves once every refused approval has its audit line. */
  async untilAudited(): Promise<void> {
    while (this.status.pending_answers > 0) await this.queue;
  }

  /** Shows why a signal did not count. Gives how many have not. */
  ignore(why: string): number {
    const count = (this.status.ignored?.count ?? 0) + 1;
    this.status.ignored = { count, why };
    this.onChange();
    return count;
  }

  private hear(event: Decision['event'], payload: unknown): void {
    const answer = parseAnswer(payload);
    const terms = this.decision ? undefined : this.terms;
    if (!terms || !answer) return this.refuse(event, answer?.by, terms ? MALFORMED : NOT_WAITING);
    if (event === 'approval' && terms.signed) return this.checkSignature(answer);
    const why = event === 'approval' && approvalObjection(answer.by, terms.approvers, this.status.requested_by);
    if (why) this.refuse(event, answer.by, why);
    else this.decision = { event, by: answer.by ?? 'unnamed', reason: answer.reason };
  }

  /** The approver is whoever holds the key, whatever name the payload claims. */
  private checkSignature({ by, reason, signature }: Answer): void {
    if (!signature) return this.refuse('approval', by, UNSIGNED);
    const isWaiting = (): boolean => this.terms !== undefined && !this.decision;
    this.enqueue(async () => {
      const { checkApproval } = activities('step');
      const signer = isWaiting() ? await checkApproval(this.id, signature).catch(() => UNCHECKED) : NOT_WAITING;
      if (typeof signer === 'string') this.refuse('approval', by, signer);
      else if (!isWaiting()) this.refuse('approval', signer.by, NOT_WAITING);
      else this.decision = { event: 'approval', by: signer.by, reason };
    });
  }

  private refuse(event: Decision['event'], by: string | null | undefined, why: string): void {
    const count = this.ignore(why);
    if (event !== 'approval' || count > MAX_AUDITED || !patched('audit-refused-approvals')) return;
    const refused = { run_id: this.id, target: this.target, by: by ?? 'unnamed', reason: why };
    this.enqueue(() => activities('step').auditRefusedApproval(refused, count));
  }

  private enqueue(work: () => Promise<void>): void {
    this.status.pending_answers++;
    this.queue = this.queue
      .then(() => CancellationScope.nonCancellable(work))
      .catch(() => undefined)
      .finally(() => this.status.pending_answers--);
  }
}
