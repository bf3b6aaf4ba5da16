import { appendAudit } from '../adapters/evidence/audit-log.js';
import { writeFinding } from '../adapters/evidence/findings.js';
import { writeRecord } from '../adapters/evidence/records.js';
import { sha256 } from '../adapters/files/digest.js';
import type { Undoing } from '../adapters/run/entries.js';
import { clearInflight } from '../adapters/run/inflight.js';
import { markUnrecovered } from '../adapters/run/unrecovered.js';
import { buildRecord, type RunFacts } from '../domain/build-record.js';
import { findingId, findingOf } from '../domain/evidence/finding.js';
import { closingMessage } from '../domain/messages.js';
import type { RunRecord } from '../domain/record.js';
import type { Outcome, Recorded, TurnedAway } from '../domain/run.js';
import { iso } from '../domain/text.js';
import type { Restorer, Stop, Timeline } from '../domain/timeline.js';
import { emptyTrace } from '../domain/verdict/alerts.js';
import { haltAfter, tellSlack } from './escalate.js';
import { auditRefusal } from './refusal.js';
import { restore } from './restore.js';
import type { Run } from './run.js';

const RESCUES: Record<Exclude<Restorer, 'workflow'>, string> = {
  guard: 'The workflow was terminated or reset, so its guard ended the run.',
  failsafe: 'No worker was driving the run, so the failsafe ended it.',
  recover: 'The run was stranded, and was ended by recovery.',
};

/** Only a run that its own workflow saw through to the end is judged on its evidence alone. */
function stopOf({ folder }: Run, { restoration }: Undoing, recorder: Restorer): Stop {
  const { by, ...stop } = folder.read('stop') ?? { reason: 'interrupted', by: recorder };
  const rescuer = [by, restoration?.by, recorder].find((actor) => actor !== undefined && actor !== 'workflow');
  const isUnexplained =
    ['observed', 'max_duration'].includes(stop.reason) || (stop.reason === 'interrupted' && !stop.detail);
  return rescuer && isUnexplained ? { reason: 'interrupted', detail: RESCUES[rescuer] } : stop;
}

function recordOf(run: Run, undoing: Undoing, by: Restorer): RunRecord {
  const { folder, pinned, card } = run;
  const timeline: Timeline = {
    inject_at: undoing.inject_at,
    fault_at: folder.read('fault_at') ?? null,
    probe: folder.read('probe') ?? [],
    ...(folder.read('service') ?? { service: [], must_deny: [] }),
    alerts: run.sources.alerts.map(
      ({ type, showsDelivery }, index) => folder.read(`alert-${index}`) ?? emptyTrace(type, showsDelivery),
    ),
    stop: stopOf(run, undoing, by),
    restore: undoing.restoration,
  };
  const facts: RunFacts = {
    run_id: folder.id,
    timestamp: iso(pinned.started_at),
    baseline: folder.read('baseline') ?? [],
    requested_by: pinned.requested_by,
    approved_by: folder.read('approved_by') ?? null,
    announced: folder.read('announced') ?? 'not_reached',
    definition_hash: pinned.definition_hash,
  };
  const suffix = sha256(folder.id).slice(0, 6);
  return buildRecord(card, facts, timeline, findingId(card.id, facts.timestamp, suffix));
}

/** Every step is safe to repeat, so whoever comes after a crash finishes the same record. */
async function writeEvidence(run: Run, undoing: Undoing, by: Restorer): Promise<Recorded> {
  const { root, id } = run.folder;
  run.enter('recording');
  const { record, ...stored } = writeRecord(root, run.folder.settle('record', recordOf(run, undoing, by)));
  const event = { event: 'record', target: record.target, run_id: id, verdict: record.verdict, ...stored } as const;
  const head = await appendAudit(root, event, { key: `record:${id}` });
  const finding = findingOf(record, stored.path);
  const findingPath = finding && writeFinding(root, finding);
  if (record.restore_confirmed === false) {
    markUnrecovered(root, { run_id: id, target: record.target });
    await haltAfter(run);
  }
  return { outcome: 'recorded', record, record_path: stored.path, finding_path: findingPath, audit_head: head };
}

/**
 * Restores if nobody has, and gives the run its one outcome. `turnedAway` counts only if nothing was injected. It throws
 * while the root cannot be written, and `.inflight` stays until it has succeeded.
 */
export async function conclude(run: Run, by: Restorer, turnedAway?: TurnedAway): Promise<Outcome> {
  const { folder } = run;
  const undoing = await restore(run, { reason: 'interrupted' }, by);
  const earlier = folder.read('outcome');
  const refusal = undoing.inject_at === null && !folder.has('record') ? turnedAway : undefined;
  if (!earlier && refusal?.outcome === 'refused')
    await auditRefusal(folder.root, refusal, folder.id, run.pinned.requested_by);
  const outcome = earlier ?? refusal ?? (await writeEvidence(run, undoing, by));

  clearInflight(folder.root, folder.id);
  if (!earlier && folder.read('announced') === 'slack' && folder.claim('closing_posted', true))
    await tellSlack(run, closingMessage(outcome));
  folder.commit('outcome', outcome);
  // A process that wakes up late must still find that the run is over.
  folder.commit('stop', { reason: 'interrupted', by });
  folder.commit('undoing', undoing);
  if (undoing.restoration?.confirmed !== false) folder.remove('pinned');
  folder.discardSpare();
  return folder.read('outcome') ?? outcome;
}
