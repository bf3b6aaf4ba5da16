// This module puts Smith's real steps on the made-up host. It stands in for Temporal, with the workflow's own order of
// activities and retries, and for the target's actions. order.test.ts holds that order to the real workflow's.

import { checkAlert } from '../../src/claims/alert.js';
import { pollProbe } from '../../src/claims/detection.js';
import type { Restorer, Stop } from '../../src/claims/timeline.js';
import type { RunRecord } from '../../src/evidence/record.js';
import type { ActionResult } from '../../src/faults/runner.js';
import type { Pinned } from '../../src/journal/entries.js';
import { isStranded } from '../../src/journal/state.js';
import { conclude } from '../../src/run/conclude.js';
import { driving, holdFault } from '../../src/run/drive.js';
import { standBy } from '../../src/run/failsafe.js';
import { takeBaseline } from '../../src/run/health.js';
import { inject } from '../../src/run/inject.js';
import { Run } from '../../src/run/open-run.js';
import type { ActionName, ActionOptions, Outside } from '../../src/run/outside.js';
import { restore } from '../../src/run/restore.js';
import type { Target } from '../../src/shared/target.js';
import type { Sources } from '../../src/sources/source-kind.js';
import { EPOCH, Machine, Process } from './machine.js';

const HEARTBEAT_TIMEOUT_MS = 3000;
export const action = (name: string) => ({ name, run: [name], env: [] });

export function pinnedOf(settings: Partial<Target>): Pinned {
  const target = {
    id: 'simulated',
    system: 'proxy',
    env: 'staging',
    owner: 'team',
    inject: action('inject'),
    restore: action('restore'),
    probe: 'node',
    service_probe: { type: 'http' },
    alert_source: [{ type: 'snapshot' }],
    expects_failover: true,
    detect_sla_seconds: 10,
    alert_sla_seconds: 10,
    max_duration_seconds: 300,
    baseline_samples: 1,
    poll_interval_seconds: 1,
    service_poll_interval_seconds: 1,
    abort_threshold: 'degraded',
    failover_tolerance_seconds: 0,
    late_grace_seconds: 2,
    min_hold_seconds: 0,
    restore_timeout_seconds: 30,
    failsafe_seconds: 4,
    ...settings,
  } as Target;
  const alert_sources = [{ name: 'snapshot', showsDelivery: false, shows: 'states' } as const];
  return { target, started_at: EPOCH, alert_sources, caveats: [] } as unknown as Pinned;
}

/** The target and its monitoring. */
export interface Scene {
  sources(reader: Process): Sources;
  /** Starts an action, and gives how long it takes and what it does at its end. That gives its exit code. */
  begin(name: ActionName, process: Process): { takesMs: number; end(): number };
}

/** An activity, and those that had not ended when it was asked for. */
export interface Asked {
  name: string;
  isRetried: boolean;
  beside: string[];
}

export class Smith {
  readonly records: RunRecord[] = [];
  readonly workers: { process: Process; run: Run }[] = [];
  readonly asked: Asked[] = [];
  private running = new Set<string>();
  isKillSwitchEngaged = false;
  isTemporalUp = true;
  isWorkflowDone = false;

  constructor(
    /** Null for a zone, whose journal begins with its grant. */
    settings: Partial<Target> | null,
    private readonly scene: Scene,
    readonly machine = new Machine(),
  ) {
    if (settings) machine.admit(pinnedOf(settings));
  }

  open(process: Process) {
    const journal = process.journal();
    return new Run('run', journal, journal.read()!, this.outsideOf(process));
  }

  /** What `smith recover`, and a worker that meets a stranded run, do. */
  async rescue(run: Run) {
    await restore(run, { reason: 'interrupted' }, 'recover');
    await conclude(run, 'recover');
  }

  startWorker() {
    const process = new Process(this.machine, 'worker');
    const run = this.open(process);
    this.workers.push({ process, run });
    void (async () => {
      await run.waitFor((state) => state.closed ?? isStranded(state, run.view), Infinity, 1000);
      if (!run.state.closed) await this.rescue(run);
    })();
  }

  /** Rejects once `attempts` workers have been lost with it. */
  async activity<T>(
    name: string,
    work: (run: Run, isCancelled: () => boolean) => Promise<T>,
    attempts = Infinity,
  ): Promise<T> {
    this.asked.push({ name, isRetried: attempts > 1, beside: [...this.running] });
    this.running.add(name);
    for (let attempt = 0; attempt < attempts;) {
      const worker = this.isTemporalUp && this.workers.findLast(({ process }) => !process.isDead && !process.isFrozen);
      if (!worker) {
        await this.machine.sleep(2000);
        continue;
      }
      attempt += 1;
      const { process, run } = worker;
      let isLost = false;
      const done = work(run, () => isLost).then((value) => ({ value }));
      while (!isLost) {
        const result = await Promise.race([done, this.machine.sleep(HEARTBEAT_TIMEOUT_MS)]);
        if (result && this.isTemporalUp) return (this.running.delete(name), result.value);
        isLost = process.isDead || process.isFrozen || !this.isTemporalUp;
      }
    }
    throw new Error('The activity was lost with its worker.');
  }

  async restoreAndRecord(stop: Stop, by: Restorer) {
    await this.activity('restore', (run) => this.withLease(run, () => restore(run, stop, by)));
    await this.activity('record', (run) => this.withLease(run, () => conclude(run, by)));
  }

  async workflow(announcementMs = 0) {
    const steps = async () => {
      const objection = await this.activity('takeBaseline', takeBaseline);
      await this.machine.sleep(announcementMs);
      if (objection) return objection;
      const [stop] = await Promise.all([
        this.activity('holdFault', (run, isCancelled) => this.withLease(run, () => holdFault(run, isCancelled))),
        this.activity('inject', inject, 1),
        this.activity('pollProbe', (run, isCancelled) => pollProbe(run, 'restore', isCancelled)),
        this.activity('checkAlert', (run, isCancelled) => checkAlert(run, 0, 'restore', isCancelled)),
      ]);
      return stop;
    };
    await this.restoreAndRecord(await steps().catch((): Stop => ({ reason: 'interrupted' })), 'workflow');
    this.isWorkflowDone = true;
  }

  withLease = <T>(run: Run, work: () => Promise<T>) => driving(run, async () => this.isTemporalUp, work);

  /** As the real launcher: the process exists before it may start, and dies with its parent until it has. */
  private async act(
    parent: Process,
    name: ActionName,
    { admit, shouldStop }: ActionOptions = {},
  ): Promise<ActionResult> {
    await parent.step('launch');
    if (parent.isDead) return { ended: 'not_started' };
    const child = new Process(this.machine, name);
    let hasStarted = false;
    parent.onDeath.push(() => hasStarted || child.kill());
    if ((await admit?.(child.id)) === false) return (child.kill(), { ended: 'withheld' });
    await parent.step(name === 'fault_check' ? 'check' : 'go');
    if (child.isDead) return { ended: 'killed' };
    hasStarted = true;

    let code: number | undefined;
    const { takesMs, end } = this.scene.begin(name, child);
    const exited = new Promise<void>((resolve) => child.onDeath.push(resolve));
    this.machine.after(takesMs, () => {
      if (!child.isDead) code = end();
      child.kill();
    });
    while (!child.isDead) {
      await Promise.race([exited, this.machine.sleep(500)]);
      await parent.resume();
      if (shouldStop?.()) child.kill();
    }
    return code === undefined ? { ended: 'killed' } : { ended: 'exited', code };
  }

  private outsideOf(process: Process): Outside {
    const { machine } = this;
    const sources = this.scene.sources(process);
    return {
      clock: process.clock(),
      self: process.id,
      host: 'here',
      stateOf: machine.stateOf,
      endGroup: async (leader) => {
        await process.step('end');
        if (machine.stateOf(leader) === 'running') machine.processes[leader.pid]!.kill();
      },
      sources: () => sources,
      alertObjection: async () => {
        const reading = await sources.alerts[0]!.read(0);
        if (reading.status === 'unknown') return { reason: 'unhealthy_baseline' };
        return reading.alerts.length > 0 ? { reason: 'alert_already_firing' } : undefined;
      },
      veto: () => (this.isKillSwitchEngaged ? { reason: 'kill_switch' } : undefined),
      prepare: () => ({ folder: null, scripts: null }),
      isAnotherFaultLive: () => false,
      markInflight: () => undefined,
      startFailsafe: () => {
        if (process.isDead) return;
        const failsafe = new Process(machine, 'failsafe');
        void failsafe
          .wait(200)
          .then(() => standBy(this.open(failsafe), () => false))
          .then(() => failsafe.kill());
      },
      auditInject: () => process.step('audit'),
      act: (name, options) => this.act(process, name, options),
      changedFiles: () => [],
      faultRemarks: () => [],
      fileDigests: () => undefined,
      areScriptsEdited: () => false,
      escalate: () => process.step('escalate'),
      withOpenFinding: (record) => record,
      store: async (ending) => {
        await process.step('store');
        if (machine.files.every(({ state }) => state === 'full')) throw new Error('The disk is full.');
        if ('verdict' in ending) this.records.push(ending);
        await process.step('store');
        return { record_path: 'record.json', finding_path: null, audit_head: '' };
      },
      tellSlack: async () => true,
      tidy: () => undefined,
    };
  }
}
