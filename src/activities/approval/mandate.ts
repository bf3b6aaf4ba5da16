// This module finds on whose word a run goes ahead: its game day's, a signed request's, a schedule's, or a claimed name's.
// Anyone who reaches Temporal can start a run with any input, so all but the last come from the worker's files and the server.
import { definitionHash } from '../../adapters/config/definition.js';
import { cameDueAt } from '../../adapters/config/schedule-due.js';
import { appendAudit } from '../../adapters/evidence/audit-log.js';
import { type DayFile, readDay, wasCancelled } from '../../adapters/game-day/day-file.js';
import { lapseOf, signaturesOf, takeRequest } from '../../adapters/signing/two-signers.js';
import type { Answering } from '../../domain/answers.js';
import type { Signatures } from '../../domain/approval/signatures.js';
import { termsOf } from '../../domain/approval/terms.js';
import { dayTerms } from '../../domain/game-day/plan.js';
import type { GateId } from '../../domain/gate-id.js';
import type { RunRecord } from '../../domain/record.js';
import type { RunRequest } from '../../domain/run.js';
import type { Target, TargetSettings } from '../../domain/target.js';
import { currentExecution, type WorkerContext } from '../context.js';

export interface Mandate extends Pick<Answering, 'requested_by' | 'approved_by' | 'to_sign'> {
  signatures?: Signatures;
  /** A run of a game day is announced and approved with the day. */
  game_day?: { id: string; announced: RunRecord['announced'] };
}

export interface NoMandate {
  gate: GateId;
  reason: string;
}

/** The definition's hash leaves these out, and an approval rests on them too. */
const askedFor = (target: TargetSettings): string =>
  JSON.stringify([target.blast_radius, termsOf([target])?.approvers, target.signed_approval === true]);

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
  if (planned.definition_hash !== definitionHash(target) || askedFor(planned.card) !== askedFor(target))
    return refused(
      `${target.id} was edited after the game day was announced, so the day does not cover it. Run it again.`,
    );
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
    game_day: { id: day.id, announced: day.announced },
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
export async function mandateOf(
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
