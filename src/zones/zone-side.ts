// This module is a zone's part in a run. It takes a grant, and then the steps of any run, on the zone's own journal,
// failsafe and clock. Control's orders stand in for Temporal as what keeps the lease. It runs without Temporal.

import { isDeepStrictEqual } from 'node:util';
import { checkAlert } from '../claims/alert.js';
import { tracesIn, watchClearing } from '../claims/clearing.js';
import { pollProbe } from '../claims/detection.js';
import { detectionSpan } from '../claims/spans.js';
import type { Stop } from '../claims/timeline.js';
import { zoneEvidenceSchema } from '../evidence/record-schema.js';
import type { ZoneProgress } from '../journal/entries.js';
import { isDriverDead, isLeaseExpired, type JournalState, phaseOf } from '../journal/state.js';
import { conclude } from '../run/conclude.js';
import { driving, holdFault } from '../run/drive.js';
import { takeBaseline } from '../run/health.js';
import { inject } from '../run/inject.js';
import type { Run } from '../run/open-run.js';
import { restore } from '../run/restore.js';
import { safeMessage, SmithError } from '../shared/errors.js';
import type { Answers, Grant, News, Order } from './calls.js';

/** A reply with nothing new is held for this long at most, which paces control's orders. */
const LONGEST_HOLD_MS = 2000;

const LOST_CONTROL: Stop = { reason: 'interrupted', detail: 'The zone heard no more from control.' };

/** What a zone's runs need of their host, besides each run's own `Outside`. */
export interface ZoneHost {
  zone: string;
  open(runId: string): Run | undefined;
  /** Starts the run's journal, or throws why the zone will not have the run. */
  begin(grant: Grant): Run;
  /** What explains a result, and decides none. */
  notes: Partial<Record<'atBaseline' | 'whileLive' | 'atRestore' | 'afterRestore', (run: Run) => Promise<void>>>;
  onError(error: unknown): void;
}

function progressOf(state: JournalState): ZoneProgress {
  const { evidence, inject, stop } = state;
  return {
    phase: phaseOf(state).phase,
    fault_at: evidence?.sureAt ? evidence.earliestAt : null,
    detected_at: (evidence && detectionSpan(evidence.probe.spans, evidence.injectAt)?.from) ?? null,
    alerted_at: state.pinned.alert_sources.map((_, index) => tracesIn(state)[index]?.seen_at ?? null),
    // With nothing injected the evidence follows at once, and control should not record without it.
    stop: (inject && stop?.stop) ?? null,
  };
}

const newsOf = (state: JournalState): News => ({
  progress: progressOf(state),
  evidence: state.closed ? zoneEvidenceSchema.parse(state.ending) : null,
});

export class ZoneRuns implements Pick<Answers, 'grant' | 'order'> {
  /** The run that this process drives. */
  private driven: { run: Run; mayGo: boolean; ended: Promise<void> } | undefined;
  private isLeaving = false;
  private readonly concluding = new Set<string>();

  constructor(private readonly host: ZoneHost) {}

  grant = async (grant: Grant): Promise<{ offsetMs: number }> => {
    const { host } = this;
    if (host.open(grant.run_id)) throw new SmithError(`The zone ${host.zone} has had a run with this id already.`);
    if (this.isLeaving) throw new SmithError(`The worker of the zone ${host.zone} is shutting down.`);
    const run = host.begin(grant);
    const leased = run.renewLease();
    const ended = leased.then(() => this.drive(run)).catch((error: unknown) => host.onError(error));
    this.driven = { run, mayGo: false, ended };
    await leased;
    return { offsetMs: run.state.pinned.grant?.offsetMs ?? 0 };
  };

  order = async ({ run_id, go, stop, seen }: Order): Promise<News> => {
    const driven = this.driven?.run.id === run_id ? this.driven : undefined;
    const run = driven?.run ?? this.host.open(run_id);
    if (!run?.state.pinned.grant) throw new SmithError(`The zone ${this.host.zone} has no journal of this run.`);
    if (stop && !run.state.closed) await run.stop(stop, 'workflow');
    if (!driven) this.concludeIfLost(run);
    // A lease that has run out stays so, though the failsafe may not have acted on it yet.
    else if (!run.state.closed && !isLeaseExpired(run.state, run.now())) {
      await run.renewLease();
      driven.mayGo ||= go;
    }
    const holdMs = Math.min(LONGEST_HOLD_MS, run.target.failsafe_seconds * 250);
    await run.waitFor((state) => state.closed ?? !isDeepStrictEqual(progressOf(state), seen), holdMs);
    return newsOf(run.state);
  };

  /** Restores a live fault, and resolves once its run is over. No grant is taken from then on. */
  async leave(): Promise<void> {
    this.isLeaving = true;
    const { run, ended } = this.driven ?? {};
    if (run && !run.state.closed)
      await run.stop({ reason: 'interrupted', detail: "The zone's worker was shut down." }, 'workflow');
    await ended;
  }

  private concludeIfLost(run: Run): void {
    const { id, state, view } = run;
    if (state.closed || this.concluding.has(id) || !(isDriverDead(state, view) || isLeaseExpired(state, view.now)))
      return;
    this.concluding.add(id);
    conclude(run, 'recover')
      .catch((error: unknown) => this.host.onError(error))
      .finally(() => this.concluding.delete(id));
  }

  private async stepsOf(run: Run): Promise<Stop> {
    const { notes } = this.host;
    const isCutOff = (): boolean => isLeaseExpired(run.state, run.now());
    const objection = await takeBaseline(run, isCutOff);
    if (objection) return isCutOff() ? LOST_CONTROL : objection;
    await notes.atBaseline?.(run);
    await run.note({ type: 'phase', phase: 'injecting' });
    const mayGo = (): boolean => this.driven?.run === run && this.driven.mayGo;
    await run.waitFor((state) => state.stop ?? (mayGo() || isCutOff()));
    if (run.state.stop || isCutOff()) return LOST_CONTROL;

    const never = (): boolean => false;
    notes.whileLive?.(run).catch(() => undefined);
    const [stop] = await Promise.all([
      holdFault(run, never),
      inject(run),
      pollProbe(run, 'restore', never),
      ...run.target.alert_source.map((_, index) => checkAlert(run, index, 'restore', never)),
    ]);
    return stop;
  }

  private async drive(run: Run): Promise<void> {
    const { notes } = this.host;
    const work = async (): Promise<void> => {
      const stop = await this.stepsOf(run).catch((error: unknown): Stop => ({
        reason: 'interrupted',
        detail: safeMessage(error),
      }));
      await Promise.all([
        restore(run, stop, 'workflow'),
        watchClearing(run, () => this.isLeaving),
        notes.atRestore?.(run),
      ]);
      await notes.afterRestore?.(run).catch(() => undefined);
      await conclude(run, 'workflow');
    };
    // Only an order renews the lease. If the work fails, none does again, and so the failsafe takes over.
    await driving(run, () => Promise.resolve(false), work).finally(() => {
      if (this.driven?.run === run) this.driven = undefined;
    });
  }
}
