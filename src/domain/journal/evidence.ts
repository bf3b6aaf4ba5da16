// This module is what a journal shows of the fault and its signals, from the inject to the restore.

import type { Sample } from '../readings.js';
import { nameOf } from '../target.js';
import type { Timeline } from '../timeline.js';
import { AlertLog } from './alert-log.js';
import { DenialLog } from './denial-log.js';
import type { Line, Pinned } from './entries.js';
import { LoadLog } from './load-log.js';
import type { SkewLog } from './skew-log.js';
import { SpanLog } from './span-log.js';

/** A smaller change of the wall clock is within what sources' clocks may differ by anyway. */
export const CLOCK_STEP_MS = 500;

export class Evidence {
  readonly probe: SpanLog;
  readonly service: SpanLog;
  readonly mustDeny: SpanLog;
  readonly denials: DenialLog[];
  readonly alerts: AlertLog[];
  readonly load = new LoadLog();
  readonly clockSteps: Timeline['clock_steps'] = [];
  /** The earliest that the fault can have been in effect, as far as is known yet. */
  earliestAt: number;
  /** When `fault_check` first saw it. */
  seenAt: number | null = null;
  private succeededAt: number | null = null;
  private clockOffsetMs = 0;
  private readonly lastAskedAt = new Map<string, number>();

  constructor(
    private readonly pinned: Pinned,
    readonly injectAt: number,
    private readonly skews: SkewLog,
  ) {
    this.earliestAt = injectAt;
    this.probe = new SpanLog(injectAt, 'probe');
    this.service = new SpanLog(injectAt, 'service');
    this.mustDeny = new SpanLog(injectAt, 'must_deny');
    this.denials = (pinned.target.must_deny ?? []).map((spec) => new DenialLog(nameOf(spec), injectAt));
    this.alerts = pinned.alert_sources.map((source) => new AlertLog(source, injectAt));
  }

  /** From when the fault was surely in effect; null until then. */
  get sureAt(): number | null {
    const seenAt = this.pinned.target.fault_check ? this.seenAt : this.succeededAt;
    return this.succeededAt === null || seenAt === null ? null : Math.max(this.succeededAt, seenAt);
  }

  /** Folds in a line from before the restore began. */
  add(line: Line): void {
    switch (line.type) {
      case 'inject_ended':
        if (line.succeeded) this.succeededAt ??= line.at;
        return;
      case 'fault_check':
        if (this.seenAt === null && line.read.value === 'absent')
          this.earliestAt = Math.max(this.earliestAt, line.read.startedAt);
        if (line.read.value === 'present') this.seenAt ??= line.read.endedAt;
        return;
      case 'probe':
        this.skews.add('the probe', line.read);
        return void (this.isInOrder('probe', line.read.startedAt) && this.probe.add(line.read));
      case 'service':
        this.skews.add('the service probe', line.read);
        this.load.add(line.read.value);
        return this.service.add(line.read);
      case 'alerts': {
        const log = this.alerts[line.source];
        if (log) this.skews.add(`the ${log.trace.source} source`, line.read);
        return void (this.isInOrder(`alerts ${line.source}`, line.read.startedAt) && log?.add(line.read));
      }
      case 'denial_sent':
        return this.denials[line.check]?.send(line.sentAt);
      case 'denial': {
        const { value, startedAt, endedAt } = line.read;
        const status = value.status === 'denied' ? 'up' : 'down';
        const sample: Sample = value.status === 'unknown' ? value : { status, sampledAt: startedAt, latencyMs: null };
        this.mustDeny.add({ value: sample, startedAt: endedAt, endedAt });
        return this.denials[line.check]?.answer(startedAt, endedAt, value);
      }
      case 'failsafe':
        return this.denials.forEach((log) => log.abandon());
      case 'clock_step': {
        // Each process that is running notices the same step.
        const ms = line.offsetMs - this.clockOffsetMs;
        if (Math.abs(ms) > CLOCK_STEP_MS) this.clockSteps.push({ at: line.at, ms });
        return void (this.clockOffsetMs = line.offsetMs);
      }
      default:
        return;
    }
  }

  /**
   * Folds in a line from after the restore began, when an answer may show the restore's effect and not the fault's.
   * Besides the alert's clearing, only what was asked under the fault, and can count against a PASS, is kept.
   */
  addLate(line: Line, restoreAt: number): void {
    if (line.type === 'alerts_after') return this.alerts[line.source]?.addAfter(line.read);
    const isService = line.type === 'service' && line.read.startedAt < restoreAt;
    const isThrough = line.type === 'denial' && line.read.startedAt < restoreAt && line.read.value.status === 'through';
    if (isService || isThrough || (line.type === 'fault_check' && line.read.value === 'present')) this.add(line);
  }

  /** A worker that wakes from a freeze may hand in a read that its successor has overtaken. */
  private isInOrder(signal: string, askedAt: number): boolean {
    if (askedAt < (this.lastAskedAt.get(signal) ?? 0)) return false;
    this.lastAskedAt.set(signal, askedAt);
    return true;
  }
}
