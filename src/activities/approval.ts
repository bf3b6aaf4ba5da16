// This module finds on whose word a run goes ahead: an approver's, its game day's, a signed request's, a schedule's, or
// a claimed name's. Anyone who reaches Temporal can send any input, so all but the last are checked against the
// worker's files and the server.

import type { Signatures } from '../approvals/statements.js';
import { type Answering, needsApproval } from '../approvals/terms.js';
import { lapseOf, signaturesOf, takeApproval, takeRequest } from '../approvals/two-signers.js';
import { appendAudit, appendFromWorkflow } from '../evidence/audit-log.js';
import type { RunRecord } from '../evidence/record.js';
import { scriptsReader } from '../faults/scripts/pinned-scripts.js';
import { type DayFile, readDay, wasCancelled } from '../game-days/day-file.js';
import { dayTerms } from '../game-days/day.js';
import { definitionHash } from '../registry/definition.js';
import { loadSettings } from '../registry/settings.js';
import { whyNotCovered } from '../run/approval-check.js';
import { type Checked, refusedAt } from '../run/preflight.js';
import { beginRun } from '../run/real-host.js';
import type { GateId, Preflight, RunRequest, RunStatus } from '../run/run-request.js';
import { cameDueAt } from '../schedules/due-times.js';
import type { Target } from '../shared/target.js';
import { currentExecution, type WorkerContext } from './worker-context.js';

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
    await appendFromWorkflow(root, { event: 'approval_refused', ...refused }, { key });
  },
});

export interface Mandate extends Pick<Answering, 'requested_by' | 'approved_by' | 'to_sign'> {
  signatures?: Signatures;
  /** A run of a game day is announced and approved with the day. */
  game_day?: { id: string; announced: RunRecord['announced']; shown_files?: string[] };
}

export interface NoMandate {
  gate: GateId;
  reason: string;
}

/** Nobody saw today's result of a twin before they approved its prod target, so an older PASS cannot stand in for it. */
function twinObjection({ turns }: DayFile, { env, staging_twin }: Target): string | undefined {
  const result = turns.find(({ target }) => env === 'prod' && target === staging_twin)?.result;
  if (result?.outcome !== 'recorded' || result.verdict === 'PASS') return undefined;
  return `The staging twin ${staging_twin} did not pass earlier in this game day.`;
}

async function fromDay(
  { root, client }: WorkerContext,
  day: DayFile,
  runId: string,
  target: Target,
): Promise<Mandate | NoMandate> {
  const refused = (reason: string): NoMandate => ({ gate: 'game_day', reason });
  const { parentExecution: parent } = await client.workflow.getHandle(runId, currentExecution()).describe();
  const planned = day.plan[day.turns.findIndex(({ run_id }) => run_id === runId)];
  if (parent?.workflowId !== day.id || parent.runId !== day.execution || planned?.target !== target.id)
    return refused(`This id belongs to a run of the game day ${day.id}, which did not start it. Use another id.`);
  if (day.current !== runId || wasCancelled(root, day.id)) return refused('Its game day is over.');
  if (!planned.card) return refused(`${target.id} was not enrolled when the game day was announced. Run it again.`);
  const shown_files = day.shown_files?.[target.id];
  const shown = { terms: planned.card, definition_hash: planned.definition_hash, file_digests: shown_files };
  const change = whyNotCovered(root, target.id, shown);
  if (change) return refused(change);
  const twin = twinObjection(day, target);
  if (twin) return { gate: 'staging_pass', reason: twin };

  const terms = dayTerms(day.plan);
  if (terms && !day.approval) return { gate: 'approval', reason: 'Its game day has not been approved.' };
  const lapse = terms?.signed && lapseOf(root, day.id);
  if (lapse) return { gate: 'approval', reason: `The game day's approval counts no longer. ${lapse}` };
  if (day.approval) {
    const line = { event: 'approval', target: target.id, run_id: runId, game_day: day.id, ...day.approval } as const;
    await appendAudit(root, line, { key: `decision:${runId}` });
  }
  return {
    requested_by: day.requested_by,
    approved_by: day.approval?.by ?? null,
    to_sign: null,
    signatures: signaturesOf(root, day.id, day.execution),
    game_day: { id: day.id, announced: day.announced, shown_files },
  };
}

async function fromSigner(
  { root, client }: WorkerContext,
  id: string,
  request: RunRequest,
  target: Target,
): Promise<Mandate | NoMandate> {
  const execution = currentExecution();
  const startedAt = async (): Promise<number> =>
    (await client.workflow.getHandle(id, execution).describe()).startTime.getTime();
  const isScheduled = request.scheduled === true && cameDueAt(target, await startedAt());
  const definitions = [{ target: target.id, definition_hash: definitionHash(target) }];
  const asking = { id, execution, definitions, approvers: target.approvers };
  const signatures = takeRequest(root, asking, isScheduled ? 'schedule' : request.signed);
  if (typeof signatures === 'string') return { gate: 'approval', reason: signatures };
  const requested_by = signatures.request?.by ?? 'schedule';
  return { requested_by, approved_by: null, to_sign: { definitions, execution }, signatures };
}

/** For a run that has passed its gates. */
async function mandateOf(
  context: WorkerContext,
  runId: string,
  request: RunRequest,
  target: Target,
): Promise<Mandate | NoMandate> {
  const day = readDay(context.root);
  if (day?.turns.some(({ run_id }) => run_id === runId)) return fromDay(context, day, runId, target);
  if (target.signed_approval) return fromSigner(context, runId, request, target);
  return { requested_by: request.requested_by, approved_by: null, to_sign: null };
}

export interface Begun {
  preflight: Preflight;
  /** Absent for a run that was refused. */
  mandate?: Pick<RunStatus, 'requested_by' | 'approved_by' | 'to_sign' | 'game_day'>;
}

export async function begin(
  context: WorkerContext,
  runId: string,
  request: RunRequest,
  { preflight, target }: Checked,
): Promise<Begun> {
  if (!target) return { preflight };
  const mandate = await mandateOf(context, runId, request, target);
  if ('gate' in mandate) {
    const passed = preflight.gates.filter(({ gate }) => gate !== mandate.gate);
    return { preflight: refusedAt(target.id, mandate.gate, mandate.reason, target, passed).preflight };
  }

  const { requested_by, approved_by, to_sign, signatures, game_day: day } = mandate;
  const { slack } = loadSettings(context.root).settings;
  const execution = currentExecution();
  const shown_files =
    day?.shown_files ?? (needsApproval(target) ? scriptsReader(context.root)(target).shownDigests : undefined);
  beginRun(context.root, runId, { target, slack, requested_by, execution, signatures, game_day: day?.id, shown_files });
  const run = await context.driven(runId);
  if (day && day.announced !== 'not_reached') await run.note({ type: 'announced', how: day.announced });
  if (approved_by !== null) await run.note({ type: 'approved', by: approved_by });
  context.publish(runId, target, { type: 'run_started' });
  return { preflight, mandate: { requested_by, approved_by, to_sign, game_day: day?.id } };
}
