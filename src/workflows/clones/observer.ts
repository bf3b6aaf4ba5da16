// This module is the observer's work: it samples the scope's other targets for as long as a fault is live.
import type { ObserverActivities } from '../../activities/clones/observer.js';
import type { ScopeEvent } from '../../domain/clones/clone.js';
import { closingReport, noteBaseline, noteRound, type Watch } from '../../domain/clones/collateral.js';
import type { RoleWork } from './role-work.js';

/** Carried over when the clone continues as new in the middle of a long fault. */
export interface ObserverMemory {
  watch?: Watch;
  pollMs?: number;
}

export function observer(tools: ObserverActivities, memory: ObserverMemory): RoleWork {
  const underFault = (): Watch | undefined => (memory.watch?.faultAt ? memory.watch : undefined);

  function watchOf({ run_id, target }: Pick<ScopeEvent, 'run_id' | 'target'>): Watch {
    if (memory.watch?.run_id !== run_id) memory.watch = { run_id, target, faultAt: null, tracks: [], leftOut: 0 };
    return memory.watch;
  }

  async function takeBaseline(watch: Watch): Promise<void> {
    const { samples, faultLive } = await tools.sampleNeighbours({ run_id: watch.run_id, target: watch.target });
    if (!faultLive) noteBaseline(watch, samples);
  }

  /** False once the run is over. */
  async function sample(watch: Watch): Promise<boolean> {
    const round = await tools.sampleNeighbours({ run_id: watch.run_id, target: watch.target });
    memory.pollMs = round.pollMs;
    watch.leftOut = round.leftOut;
    const harm = noteRound(watch, round.samples);
    if (harm) await tools.writeCloneReport(harm);
    return round.runLive;
  }

  async function close(): Promise<void> {
    const watch = underFault();
    delete memory.watch;
    if (watch) await tools.writeCloneReport(closingReport(watch));
  }

  async function poll(watch: Watch): Promise<void> {
    let goesOn = false;
    try {
      goesOn = await sample(watch);
    } finally {
      // Events are best effort, so the watch does not count on one to end it.
      if (!goesOn) await close();
    }
  }

  async function follow(watch: Watch, faultAt: number): Promise<void> {
    watch.faultAt ??= faultAt;
    await poll(watch);
  }

  return {
    awaits: () =>
      underFault() ? 'the end of the live fault, and sampling its neighbours' : 'the next fault in its scope',
    async open() {
      const run = await tools.liveRunInScope();
      if (run) await (run.faultLive ? follow(watchOf(run), Date.now()) : takeBaseline(watchOf(run)));
    },
    async take(event) {
      if (event.type === 'run_started' || event.type === 'fault_live') {
        if (memory.watch?.run_id !== event.run_id) await close();
        await (event.type === 'run_started' ? takeBaseline(watchOf(event)) : follow(watchOf(event), event.at));
      } else if (memory.watch?.run_id === event.run_id) {
        // Monitoring lags, so harm may show only as the fault ends.
        if (underFault()) await sample(memory.watch);
        await close();
      }
    },
    next() {
      const watch = underFault();
      return watch && { inMs: memory.pollMs ?? 1000, work: () => poll(watch) };
    },
    close,
  };
}
