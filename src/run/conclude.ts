// This module gives a run its one outcome. The journal holds the record before any file does, so whoever comes after a
// crash writes the same one.

import { sha256 } from '../adapters/files/digest.js';
import { buildRecord, type RunFacts } from '../domain/build-record.js';
import { SmithError } from '../domain/errors.js';
import { findingId } from '../domain/evidence/finding.js';
import { isPresent, outcomeOf } from '../domain/journal/questions.js';
import { timelineOf } from '../domain/journal/timeline-of.js';
import { closingMessage } from '../domain/messages.js';
import type { RunRecord } from '../domain/record.js';
import type { Outcome, TurnedAway } from '../domain/run.js';
import { cardOf } from '../domain/target.js';
import { iso } from '../domain/text.js';
import type { Restorer } from '../domain/timeline.js';
import { restore } from './restore.js';
import type { Run } from './run.js';

/** The failsafe gets this long for the answer to its last request, so that the record holds it. */
const LAST_READ_MS = 10_000;

function recordOf({ id, state, target }: Run, by: Restorer): RunRecord {
  const { pinned } = state;
  const signatures = state.approved?.signatures ?? pinned.signatures;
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
    ...(state.alertPath && { alert_path: state.alertPath }),
  };
  return buildRecord(
    cardOf(target),
    facts,
    timelineOf(state, by),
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
    await run.note({ type: 'ending', ending: (!run.state.inject && turnedAway) || recordOf(run, by) });
  const { ending, closed } = run.state;
  if (ending && !closed) await close(run, ending);
  run.outside.tidy();
  const outcome = outcomeOf(run.state);
  if (!outcome) throw new SmithError("The run's journal holds no outcome.");
  return outcome;
}
