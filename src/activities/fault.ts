import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/client';
import type { Stop } from '../domain/timeline.js';
import { takeBaseline } from '../run/baseline.js';
import { inject, type Injected } from '../run/inject.js';
import type { Run } from '../run/run.js';
import { checkAlert, pollProbe, type Sighting } from '../run/signals.js';
import { attend, type IsDriven } from '../run/vigil.js';
import { watchdog } from '../run/watchdog.js';
import { isRunning } from '../temporal/control-client.js';
import type { WorkerContext } from './context.js';

export interface FaultActivities {
  attend(this: void, runId: string): Promise<Stop | null>;
  takeBaseline(this: void, runId: string): Promise<Stop | null>;
  watchService(this: void, runId: string): Promise<Stop>;
  inject(this: void, runId: string): Promise<Injected>;
  pollProbe(this: void, runId: string, until: 'answered' | 'restore'): Promise<Sighting>;
  checkAlert(this: void, runId: string, index: number): Promise<Sighting>;
  settle(this: void, runId: string): Promise<void>;
}

/** Work that was cut short has no answer. Failing lets another worker go on from the run's files. */
async function unlessCutShort<T>(work: (isCancelled: () => boolean) => Promise<T>): Promise<T> {
  const { cancellationSignal } = Context.current();
  const result = await work(() => cancellationSignal.aborted);
  if (cancellationSignal.aborted) throw ApplicationFailure.retryable('This attempt was cut short.');
  return result;
}

export function faultActivities(context: WorkerContext): FaultActivities {
  const watchdogs = new WeakMap<Run, Promise<Stop>>();
  const isDriven =
    ({ folder, pinned }: Run): IsDriven =>
    () =>
      isRunning(context.client, folder.id, pinned.execution).catch(() => false);

  return {
    attend(runId) {
      const run = context.driven(runId);
      return unlessCutShort((isCancelled) => attend(run, isDriven(run), isCancelled));
    },

    takeBaseline: (runId) => unlessCutShort((isCancelled) => takeBaseline(context.driven(runId), isCancelled)),

    // A retry joins the watchdog that is still running here, so that a missed heartbeat leaves no gap.
    watchService(runId) {
      const run = context.driven(runId);
      const watching = watchdogs.get(run) ?? watchdog(run, isDriven(run)).finally(() => watchdogs.delete(run));
      watchdogs.set(run, watching);
      context.watched.add(run);
      return watching;
    },

    async inject(runId) {
      const run = context.driven(runId);
      if (context.isLeaving) return { stop: { reason: 'interrupted', detail: 'The worker was shutting down.' } };
      context.watched.add(run);
      const injected = await inject(run);
      if ('faultAt' in injected) context.publish(runId, run.card, { type: 'fault_live' });
      return injected;
    },

    pollProbe: (runId, until) => unlessCutShort((isCancelled) => pollProbe(context.driven(runId), until, isCancelled)),

    checkAlert: (runId, index) =>
      unlessCutShort((isCancelled) => checkAlert(context.driven(runId), index, isCancelled)),

    settle: (runId) => Promise.resolve(void context.driven(runId).folder.claim('settled_at', Date.now())),
  };
}
