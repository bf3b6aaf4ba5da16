// This module is what a journal shows of the fault and its signals, and reads that out as a timeline for the verdict.

import type { Signals } from '../claims/claim.js';
import { mayBeStuck } from '../claims/spans.js';
import type { Restorer, Stop, Timeline } from '../claims/timeline.js';
import type { Sample } from '../shared/readings.js';
import { nameOf } from '../shared/target.js';
import { plural } from '../shared/text.js';
import { AlertLog, emptyTrace } from './alert-log.js';
import { DenialLog } from './denial-log.js';
import type { Line, Pinned } from './entries.js';
import { FaultLog } from './fault-log.js';
import { LoadLog, type SkewLog, SpanLog } from './probe-log.js';
import type { JournalState } from './state.js';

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
  /** There once a fault that has a `fault_check` is sure. */
  fault: FaultLog | undefined;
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
        return this.watchFault();
      case 'fault_check':
        this.fault?.add(line.read);
        if (this.seenAt === null && line.read.value === 'absent')
          this.earliestAt = Math.max(this.earliestAt, line.read.startedAt);
        if (line.read.value === 'present') this.seenAt ??= line.read.endedAt;
        return this.watchFault();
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
        if (this.isInOrder(`alerts ${line.source}`, line.read.startedAt)) log?.add(line.read);
        const isDelivered = this.alerts.some(({ trace }) => trace.shows_delivery && trace.seen_at && !trace.notice);
        return void (isDelivered && this.alerts.forEach((other) => other.knowDelivered()));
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
    if (isService || isThrough) this.add(line);
    if (line.type !== 'fault_check') return;
    if (line.read.value === 'present') this.seenAt ??= line.read.endedAt;
    if (line.read.endedAt < restoreAt) this.fault?.add(line.read);
  }

  private watchFault(): void {
    if (this.pinned.target.fault_check && this.sureAt !== null) this.fault ??= new FaultLog(this.sureAt);
  }

  /** A worker that wakes from a freeze may hand in a read that its successor has overtaken. */
  private isInOrder(signal: string, askedAt: number): boolean {
    if (askedAt < (this.lastAskedAt.get(signal) ?? 0)) return false;
    this.lastAskedAt.set(signal, askedAt);
    return true;
  }
}

const RESCUES: Record<Exclude<Restorer, 'workflow'>, string> = {
  guard: 'The workflow was terminated or reset, so its guard ended the run.',
  failsafe: 'The failsafe had to end the run before its workflow did.',
  recover: 'The run was stranded, and was ended by recovery.',
};

/** Only a run that its own workflow saw through to the end is judged on its evidence alone. */
function stopOf({ stop: line, restoration }: JournalState, recorder: Restorer): Stop {
  const { stop, by } = line ?? { stop: { reason: 'interrupted' }, by: recorder };
  // It is the failsafe's own job to end a fault at its maximum duration.
  const actors = stop.reason === 'max_duration' ? [recorder] : [by, restoration?.by, recorder];
  const rescuer = actors.find((actor) => actor !== undefined && actor !== 'workflow');
  const isUnexplained =
    ['observed', 'max_duration'].includes(stop.reason) || (stop.reason === 'interrupted' && !stop.detail);
  return rescuer && isUnexplained ? { reason: 'interrupted', detail: RESCUES[rescuer] } : stop;
}

function baselineCaveats({ baseline, evidence }: JournalState): string[] {
  const samples = new Set(baseline.map(({ checked_at }) => checked_at)).size;
  if (!evidence || !mayBeStuck(evidence.probe.spans) || samples >= baseline.length) return [];
  return [`The baseline's ${baseline.length} reads of the probe gave ${plural(samples, 'distinct sample')}.`];
}

export const signalsOf = (evidence: Evidence): Signals => ({
  ...(evidence.fault && { fault_check: evidence.fault.trace }),
  probe: evidence.probe.spans,
  service: evidence.service.spans,
  must_deny: evidence.mustDeny.spans,
  denials: evidence.denials.map(({ trace }) => trace),
  alerts: evidence.alerts.map(({ trace }) => trace),
  clock_steps: evidence.clockSteps,
});

export function timelineOf(state: JournalState, recorder: Restorer): Timeline {
  const { evidence, pinned, drillPlan, drillCauses = [] } = state;
  const alerts = pinned.alert_sources.map(emptyTrace);
  const sureAt = evidence?.sureAt ?? null;
  return {
    inject_at: evidence?.injectAt ?? null,
    fault_at: evidence && sureAt !== null ? evidence.earliestAt : null,
    fault_sure_at: sureAt,
    ...(evidence
      ? signalsOf(evidence)
      : { probe: [], service: [], must_deny: [], denials: [], alerts, clock_steps: [] }),
    ...state.imported?.evidence,
    ...(evidence &&
      drillPlan && { drill: { ...(drillPlan.route && { route: drillPlan.route }), causes: drillCauses } }),
    traffic:
      evidence && pinned.target.service_probe
        ? { baseline: state.baselineLoad.summary(), fault: evidence.load.summary() }
        : null,
    skews: state.skews.skews,
    caveats: [...(evidence ? pinned.caveats : []), ...baselineCaveats(state)],
    stop: stopOf(state, recorder),
    restore: state.restoration ?? null,
  };
}
