import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { whereabouts } from '../../../src/journal/current-run.js';
import { type Lock, tryLock } from '../../../src/platform/lock.js';
import { stateOf } from '../../../src/platform/processes.js';
import { isRunning } from '../../../src/platform/temporal/control-client.js';
import type { Phase } from '../../../src/run/run-request.js';
import { Installation, type Spawned } from '../../support/installation.js';
import { type Loopback, serve } from '../../support/loopback.js';
import { until } from '../../support/wait.js';
import { World } from '../../support/world.js';
import { type Strike, STRIKES } from './strikes.js';

export const PHASES = [
  'baseline',
  'announcing',
  'awaiting_approval',
  'injecting',
  'observing',
  'restoring',
  'recording',
] as const;

/** A phase, or milliseconds from the start of the run. */
export type Moment = (typeof PHASES)[number] | number;

/** The product's limit at this service poll, plus the time that a request may take to arrive. */
const LONGEST_UNOBSERVED_MS = 2500;

/** What a struck run does to the world. */
export interface Subject {
  entry(overrides: object): object;
  reset(): void;
  isLive(): boolean;
  injects(): number;
  close(): Promise<unknown>;
}

const faultIn = (world: World): Subject => ({
  entry: (overrides) => world.target({ ...overrides }),
  reset: () => undefined,
  isLive: () => world.isFaulty(),
  injects: () => world.calls().filter((call) => call === 'inject').length,
  close: async () => undefined,
});

/** A real server, workers and command line around a run whose every phase lasts long enough to be struck. */
export class Rig {
  runId = '';
  cli!: Spawned;
  /** Makes choices such as where to reset to. */
  choice = 0;
  private port?: number;
  private databases = 0;

  private constructor(
    readonly smith: Installation,
    readonly world: World,
    private readonly slack: Loopback,
    private readonly subject: Subject,
  ) {}

  static async start(given?: Subject) {
    const slack = await serve(() => sleep(500, { ok: true, ts: '1.000001' }));
    const world = await World.start();
    const subject = given ?? faultIn(world);
    const smith = await Installation.create({
      env: { SLACK_BOT_TOKEN: 'xoxb-test', SLACK_API_URL: `${slack.url}/api/` },
    });
    const struck = {
      blast_radius: 'low',
      baseline_samples: 5,
      service_poll_interval_seconds: 0.1,
      min_hold_seconds: 1,
      failsafe_seconds: 2,
    };
    smith.enroll(subject.entry({ id: 'struck', ...struck }), world.target({ id: 'next' }));
    const rig = new Rig(smith, world, slack, subject);
    await rig.startServer('new');
    smith.worker = await smith.startWorker();
    return rig;
  }

  get journal() {
    return this.smith.journal(this.runId);
  }

  get handle() {
    return this.smith.client.workflow.getHandle(this.runId);
  }

  async startServer(database: 'same' | 'new') {
    if (database === 'new') this.databases += 1;
    await this.smith.startServer({
      port: this.port,
      ui: false,
      dbFile: join(this.world.dir, `temporal-${this.databases}.db`),
    });
    this.port = Number(this.smith.address.split(':')[1]);
  }

  /** Starts a run, strikes it, and holds Smith to its promises. Gives what became of the run. */
  async strike(moment: Moment, name: Strike, choice: number) {
    const { smith, world, subject } = this;
    const strike = STRIKES[name];
    this.choice = choice;
    world.reset({ inject: 'slow', restore: 'slow' });
    subject.reset();
    const standby = 'needsStandby' in strike ? await smith.startWorker() : undefined;
    await this.begin();

    let mayApprove = moment !== 'awaiting_approval';
    let approvedAt = 0;
    const approver = setInterval(() => {
      // Not often, since each approval that comes too early or twice is audited before the workflow closes.
      if (!mayApprove || this.phase() !== 'awaiting_approval' || Date.now() - approvedAt < 3000) return;
      approvedAt = Date.now();
      this.handle.signal('approve').catch(() => undefined);
    }, 200);
    try {
      const held = await this.reach(moment);
      const struckIn = this.phase();
      await Promise.resolve(strike.hit(this)).finally(() => held?.release());
      if (standby) smith.worker = standby;
      mayApprove = true;
      if ('follow' in strike) await strike.follow(this);

      // This much must hold with nothing brought back.
      await until('the fault to be undone', () => !existsSync(smith.root.inflight) && !subject.isLive(), 100_000);
      if (subject.injects() > 0) await smith.outcome(this.runId);

      if ('heal' in strike) await strike.heal(this);
      await this.settle();
      return { struckIn, ...this.check() };
    } finally {
      clearInterval(approver);
    }
  }

  async expectNextRunToStart() {
    this.world.reset();
    const { json } = await this.smith.cli('run', 'next', '--yes', '--json');
    expect(json, json.reason).toMatchObject({ target: 'next', restore_confirmed: true });
    expect(this.world.calls()).toEqual(['inject', 'restore']);
  }

  async close() {
    await this.smith.close();
    await Promise.all([this.world.close(), this.slack.stop(), this.subject.close()]);
  }

  private phase = (): Phase | undefined => this.smith.journalPhase(this.runId);

  private async begin() {
    const latest = () => whereabouts(this.smith.root, null).run_id;
    const before = latest();
    this.cli = this.smith.spawn('run', 'struck', '--yes', '--json');
    await until('the run to pass its gates', () => latest() !== before || this.cli.child.exitCode !== null);
    expect(latest(), this.cli.output()).not.toBe(before);
    this.runId = latest()!;
  }

  private async reach(moment: Moment): Promise<Lock | undefined> {
    if (typeof moment === 'number') return sleep(moment, undefined);
    const reached = (phase: Moment) =>
      PHASES.indexOf(this.phase() as never) >= PHASES.indexOf(phase as never) || this.journal.closed;
    let held: Lock | undefined;
    if (moment === 'recording') {
      // Holding the audit log's lock stops the run between its record and that record's audit line.
      await until('the restore', () => reached('restoring'));
      held = await until('the audit lock', () => tryLock([join(this.smith.root.local, 'audit-lock')]));
    }
    await until(moment, () => reached(moment));
    if (moment === 'injecting') await until('the fault', () => this.subject.isLive() || reached('restoring'));
    return held;
  }

  /** Waits until nothing that belongs to the run is still going. */
  private async settle() {
    const { client } = this.smith;
    await until(
      'the workflows to close',
      async () => !(await isRunning(client, this.runId)) && !(await isRunning(client, `${this.runId}-guard`)),
      100_000,
    ).catch(async (error: Error) => {
      const { status, raw } = await this.handle.describe();
      const pending = { activities: raw.pendingActivities, task: raw.pendingWorkflowTask };
      throw new Error(`${error.message}. The run is ${status.name}, in ${this.phase()}: ${JSON.stringify(pending)}`);
    });
    await this.smith.workerAnswers();
    await until('the command to end', () => this.cli.child.exitCode !== null || this.cli.child.signalCode !== null);
    const failsafe = this.journal.failsafe;
    await until('the failsafe to exit', () => !failsafe || stateOf(failsafe.process) === 'ended');
    if (existsSync(this.smith.root.killSwitch)) await this.smith.cli('resume', '--reason', 'the strike is over');
  }

  private check() {
    const calls = this.world.calls();
    const injects = this.subject.injects();
    const records = this.smith.records().filter(({ run_id }) => run_id === this.runId);
    expect(this.subject.isLive(), 'the fault is gone').toBe(false);
    expect(existsSync(this.smith.root.inflight), '.inflight is gone').toBe(false);
    expect(injects, 'injects').toBeLessThanOrEqual(1);
    expect(calls, 'no two restores at once').not.toContain('overlap');
    expect(records.length, 'records').toBeLessThanOrEqual(1);
    if (injects === 1) expect(records).toMatchObject([{ restore_confirmed: true }]);

    const [record] = records;
    if (record?.verdict === 'PASS' && !record.drill) {
      const [from, to] = [record.timeline.inject_at!, record.timeline.restore!.started_at];
      const reads = [from, ...this.world.serviceReads.filter((at) => at > from && at < to), to];
      expect(Math.max(...reads.slice(1).map((at, index) => at - reads[index]!)), 'unobserved gap').toBeLessThan(
        LONGEST_UNOBSERVED_MS,
      );
    }
    expect(record?.verdict, 'a strike is no fault of the monitoring').not.toBe('FAIL');
    return {
      injected: injects === 1,
      verdict: record?.verdict ?? 'no record',
      restoredBy: record?.restored_by ?? 'nobody',
    };
  }
}
