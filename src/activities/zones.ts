// This module gives Temporal both sides of a zone: control's steps of a zone's run, and the one activity of a zone.

import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/client';
import type { Stop } from '../claims/timeline.js';
import { earlierFaults } from '../evidence/trust.js';
import { isElsewhere } from '../journal/state.js';
import { openRuns } from '../journal/store.js';
import { logError } from '../platform/log.js';
import type { Root } from '../platform/root.js';
import { shownFor, whyNotCovered } from '../run/approval-check.js';
import type { Run } from '../run/open-run.js';
import { checkGates } from '../run/preflight.js';
import type { Grant, Signed } from '../zones/calls.js';
import { awaitNews, grant, relay, type Sighted } from '../zones/control-side.js';
import { linkTo, subjectOf } from '../zones/link.js';
import { openZone, type Zone } from '../zones/zone-host.js';
import { noteCheckpoint, noteCheckpointWhileOverdue, noteDrillCauses, noteLastAlerts, notePath } from './alert-path.js';
import { claimTurn, type WorkerContext } from './worker-context.js';

/** The notices of older faults are long out of any source's reach. */
const EARLIER_FAULTS = 50;

export interface GrantActivities {
  grantZone(this: void, runId: string): Promise<void>;
  followZone(this: void, runId: string, known: Sighted): Promise<{ sighted: Sighted; stop: Stop | null }>;
}

export interface ZoneActivities {
  answerControl(this: void, call: unknown): Promise<Signed>;
}

export function grantActivities(context: WorkerContext): GrantActivities {
  const { root } = context;

  async function zoneRun(runId: string): Promise<[Run, zone: string]> {
    const run = await context.driven(runId);
    const { zone } = run.target;
    if (zone === undefined) throw ApplicationFailure.nonRetryable('This run belongs to no zone.');
    context.holding = run;
    return [run, zone];
  }

  /** The zone checks its own gates when it gets the grant. */
  async function recheck({ id, target, state }: Run): Promise<string | undefined> {
    if (context.isLeaving) return 'The worker was shutting down.';
    const options = { live: true, pinned: target, findObstacle: () => claimTurn(context, id), isZoneAsked: false };
    const { refusal } = (await checkGates(root, target.id, options)).preflight;
    return refusal?.reason ?? whyNotCovered(root, target.id, shownFor(state.pinned));
  }

  return {
    async grantZone(runId) {
      const [run, zone] = await zoneRun(runId);
      const terms = (): Omit<Grant, 'run_id' | 'at'> => ({
        ...subjectOf(root, run.target),
        earlier_faults: earlierFaults(root, run.target.id).slice(-EARLIER_FAULTS),
      });
      await run.renewLease();
      await context.withLease(run, () => grant(run, { ask: linkTo(root, zone), recheck: () => recheck(run), terms }));
    },

    async followZone(runId, known) {
      const [run] = await zoneRun(runId);
      const { cancellationSignal } = Context.current();
      const news = await context.withLease(run, () => awaitNews(run, known, () => cancellationSignal.aborted));
      if (cancellationSignal.aborted) throw ApplicationFailure.retryable('This attempt was cut short.');
      if (known.fault_at === null && news.sighted.fault_at !== null)
        context.publish(runId, run.target, { type: 'fault_live' });
      return news;
    },
  };
}

/** A task for a worker to repeat. It needs no workflow, so it outlasts one that gave up on a silent zone. */
export function zoneRelay(context: WorkerContext): () => void {
  const { root } = context;
  const relayed = new Set<string>();
  return () => {
    for (const { id, state } of openRuns(root)) {
      const run = state.armed && isElsewhere(state) && !state.closed && !relayed.has(id) ? context.open(id) : undefined;
      if (!run?.target.zone) continue;
      relayed.add(id);
      relay(run, linkTo(root, run.target.zone))
        .catch((error: unknown) => logError("could not record a zone's run", error))
        .finally(() => relayed.delete(id));
    }
  };
}

export const zoneOnThisHost = (root: Root, zone: string): Zone =>
  openZone(root, zone, {
    atBaseline: (run) => noteCheckpoint(run, root.home),
    whileLive: (run) => noteCheckpointWhileOverdue(run, root.home, () => false),
    atRestore: (run) => noteLastAlerts(run, root.home),
    afterRestore: (run) => notePath(run, root.home).then(() => noteDrillCauses(run)),
  });
