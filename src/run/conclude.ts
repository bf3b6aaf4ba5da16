// This module gives a run its one outcome. The journal holds the record before any file does, so whoever comes after a
// crash writes the same one.

import type { Restorer } from '../claims/timeline.js';
import { buildRecord, type RunFacts } from '../evidence/build-record.js';
import type { RunRecord } from '../evidence/record.js';
import { findingId } from '../findings/finding-text.js';
import { timelineOf } from '../journal/observations.js';
import { isElsewhere, isPresent, type JournalState, mayHaveInjected, outcomeOf } from '../journal/state.js';
import { sha256 } from '../platform/digest.js';
import { SmithError } from '../shared/errors.js';
import { cardOf } from '../shared/target.js';
import { iso } from '../shared/text.js';
import { closingMessage } from './messages.js';
import type { Run } from './open-run.js';
import { restore } from './restore.js';
import type { Outcome, TurnedAway } from './run-request.js';

/** The failsafe gets this long for the answer to its last request, so that the record holds it. */
const LAST_READ_MS = 10_000;

const goAheadInZone = ({ zone }: JournalState): number | null =>
  zone?.goAt === undefined ? null : zone.goAt + zone.offsetMs;

function recordOf({ id, state, target, outside }: Run, by: Restorer): RunRecord {
  const { pinned } = state;
  const signatures = state.approved?.signatures ?? pinned.signatures;
  const file_digests = outside.fileDigests();
  const fault_remarks = outside.faultRemarks();
  const facts: RunFacts = {
    run_id: id,
    timestamp: iso(pinned.started_at),
    baseline: state.baseline,
    requested_by: pinned.requested_by,
    approved_by: state.approved?.by ?? null,
    ...(signatures && { signatures }),
    ...(pinned.game_day !== undefined && { game_day: pinned.game_day }),
    announced: state.announced ?? 'not_reached',
    definition_hash: pinned.definition_hash,
    scripts_hash: state.armed?.scripts?.hash ?? null,
    ...(file_digests && { file_digests }),
    ...state.paths,
  };
  const seenHere = { ...timelineOf(state, by), ...(fault_remarks.length > 0 && { fault_remarks }) };
  // With no evidence from its zone, a fault that had the go-ahead counts as injected.
  const { timeline = { ...seenHere, inject_at: seenHere.inject_at ?? goAheadInZone(state) }, ...seenInZone } =
    state.zone?.evidence ?? {};
  const zone = target.zone && isElsewhere(state) && { name: target.zone, clock_offset_ms: state.zone?.offsetMs ?? 0 };
  return buildRecord(
    cardOf(target),
    { ...facts, ...(zone && { zone }), ...seenInZone },
    timeline,
    findingId(target.id, facts.timestamp, sha256(id).slice(0, 6)),
  );
}

async function close(run: Run, ending: RunRecord | TurnedAway): Promise<void> {
  const stored = await run.outside.store(ending);
  const outcome = outcomeOf({ ending, closed: { stored } });
  const { announced, closingPosted, pinned } = run.state;
  // A game day posts one summary for all its runs.
  if (outcome && announced === 'slack' && !closingPosted && pinned.game_day === undefined) {
    await run.note({ type: 'closing_posted' });
    if (run.state.closingPosted === run.journal.writer) await run.outside.tellSlack(closingMessage(outcome));
  }
  await run.note({ type: 'closed', stored });
}

/** It comes through Temporal, so nothing else may pass for one, least of all a record. */
function refusalIn(given: TurnedAway | undefined): TurnedAway | undefined {
  if (given?.outcome !== 'refused' && given?.outcome !== 'declined') return undefined;
  const { outcome, target, gate, reason } = given;
  return { outcome, target, gate, reason };
}

/**
 * Restores if nobody has, and records. `turnedAway` counts only if nothing was injected. It throws while the root cannot
 * be written, and the run stays open until it has succeeded.
 */
export async function conclude(run: Run, by: Restorer, turnedAway?: TurnedAway): Promise<Outcome> {
  await restore(run, { reason: 'interrupted' }, by);
  await run.waitFor(
    (state) => !state.inject || state.ending || state.isSamplingEnded || !isPresent(state, state.failsafe, run.view),
    LAST_READ_MS,
  );
  if (!run.state.ending)
    await run.note({
      type: 'ending',
      ending: (!mayHaveInjected(run.state) && refusalIn(turnedAway)) || run.outside.withOpenFinding(recordOf(run, by)),
    });
  const { ending, closed } = run.state;
  if (ending && !closed) await close(run, ending);
  run.outside.tidy();
  const outcome = outcomeOf(run.state);
  if (!outcome) throw new SmithError("The run's journal holds no outcome.");
  return outcome;
}
