// This module is the claim on which all the others rest: that the fault lasted for as long as they need it to have.

import type { FaultState, Read } from '../journal/entries.js';
import type { Evidence } from '../journal/observations.js';
import type { Run } from '../run/open-run.js';
import type { Target } from '../shared/target.js';
import { seconds } from '../shared/text.js';
import { abort, type Claim, type FaultWindow, type Issue, issue, type Signals } from './claim.js';
import { type Pace, poll } from './polling.js';
import { DEADLINE_SLACK_MS } from './signal.js';
import { afterInject, detectionSpan, flapped, ORACLE_LOST, pauseLimitMs } from './spans.js';
import type { Timeline } from './timeline.js';

const CHECK_EVERY_SECONDS = 1;
const LONGEST_PAUSE_MS = pauseLimitMs(CHECK_EVERY_SECONDS);
/** A drill has no detection SLA, and is there as soon as it is accepted. */
const DRILL_LANDS_SECONDS = 2;

/** The latest that a fault may last. */
export const maxDurationAt = (target: Target, { injectAt }: Evidence): number =>
  injectAt + target.max_duration_seconds * 1000;

/** Reads `fault_check` into the journal, until `isEnough` says so of a read. */
function pollFault(run: Run, pace: Pace, isEnough: (read: Read<FaultState>) => boolean): Promise<void> {
  return poll(run, {
    ...pace,
    read: () => run.checkFault(),
    onRead: async (read) => {
      await run.note({ type: 'fault_check', read });
      return isEnough(read);
    },
  });
}

/**
 * Whether `fault_check` comes to see the fault, by a detection SLA after the inject's end. An inject whose end nobody saw
 * is taken to have ended at `unseenEndAt`.
 */
export async function awaitFault(run: Run, pace: Pace, unseenEndAt: number): Promise<boolean> {
  // An end that is on record cannot lie ahead, though a reboot may have set the clock back.
  const latestEnd = run.state.injectEnded ? run.now() : Infinity;
  const endedAt = (): number => Math.min(run.state.injectEnded?.at ?? unseenEndAt, latestEnd);
  const dueAt = (): number => endedAt() + (run.target.detect_sla_seconds || DRILL_LANDS_SECONDS) * 1000;
  let hasLanded = false;
  await pollFault(run, { ...pace, alsoAt: () => [endedAt(), dueAt()] }, ({ value, startedAt }) => {
    hasLanded = value === 'present';
    return hasLanded || startedAt >= dueAt();
  });
  return hasLanded;
}

/** The last thing before a restore that can wait, so that all the evidence is from under a fault that was still there. */
export async function checkFaultOnceMore(run: Run, isOver: () => boolean): Promise<void> {
  const log = run.state.evidence?.fault;
  const pace = { everySeconds: () => CHECK_EVERY_SECONDS, isOver };
  if (log) await pollFault(run, pace, ({ value }) => value !== 'unknown' || log.trace.lost);
}

export const mayHaveLapsed = ({ fault_check }: Signals): boolean => Boolean(fault_check?.gone_at ?? fault_check?.lost);

/** With no `fault_check`, the probe is all that shows the fault. Undefined unless it went back to `up` for good. */
function lastShownByProbe({ fault_check, probe }: Timeline, window: FaultWindow): number | undefined {
  const known = probe.filter(({ status }) => status !== 'unknown');
  if (fault_check || known.at(-1)?.status !== 'up' || !flapped(probe, window)) return undefined;
  return known.findLast(({ status }) => status !== 'up')?.to;
}

/** The maximum duration waits for no last check, so one that hangs can leave every signal with no check after it. */
function isEndUnchecked({ stop, probe, alerts }: Timeline, window: FaultWindow, seenUntil: number): boolean {
  const countedAt = Math.max(
    window.sureAt,
    detectionSpan(probe, window.injectAt)?.from ?? 0,
    ...alerts.flatMap(({ seen_at, notice }) => [seen_at ?? 0, notice?.was_due ? notice.due_at : 0]),
  );
  return stop.reason === 'max_duration' && seenUntil <= Math.min(countedAt, window.endAt - LONGEST_PAUSE_MS);
}

const sureFor = (until: number, { faultAt }: FaultWindow): string =>
  `The probe went back to up and stayed there, so the fault is sure for only ${seconds(Math.max(0, until - faultAt) / 1000)} of the hold. A fault_check would show whether it lasted.`;

export const hold = {
  keys: (field) => ({
    min_hold_seconds: field.secondsOrNone.describe('Keep the fault at least this long. Default: 0.'),
  }),
  rules: ({ min_hold_seconds }) => ({ min_hold_seconds }),

  async sample(run, { isOver }, onNews) {
    if (!run.target.fault_check) return;
    await run.waitFor((state) => state.evidence?.fault ?? isOver());
    const { evidence } = run.state;
    if (!evidence) return;
    const alsoAt = (): number[] => [maxDurationAt(run.target, evidence) - DEADLINE_SLACK_MS];
    await pollFault(run, { everySeconds: () => CHECK_EVERY_SECONDS, alsoAt, isOver }, () => {
      onNews();
      return false;
    });
  },
  trips({ fault_check }, injectAt): Issue[] {
    if (fault_check?.gone_at) {
      const [seen, gone] = [fault_check.seen_until, fault_check.gone_at].map((at) => afterInject(at, injectAt));
      const sentence =
        `The fault ended early: fault_check saw it ${seen}, and it was gone ${gone}. ` +
        'Find what undid it, such as a reload or a watchdog, and run again.';
      return [abort('fault_ended_early', sentence)];
    }
    return fault_check?.lost
      ? [issue(ORACLE_LOST, 'fault_check was lost: three times in a row it exited with neither 0 nor 1.')]
      : [];
  },
  answeredAt: ({ sureAt, rules }) => sureAt + rules.min_hold_seconds * 1000,

  rows: [],
  needsFaultUntil: ({ window, rules }) => rules.min_hold_seconds && window.sureAt + rules.min_hold_seconds * 1000,
  voids({ timeline, window, isFinished }, neededUntil) {
    const isShort = (until: number): boolean => until < neededUntil - DEADLINE_SLACK_MS;
    const shownUntil = lastShownByProbe(timeline, window);
    if (shownUntil !== undefined && isShort(shownUntil))
      return [abort('fault_ended_early', sureFor(shownUntil, window))];
    const { fault_check } = timeline;
    if (!isFinished || !fault_check) return [];
    const { seen_until, longest_pause_ms } = fault_check;
    return isShort(seen_until) || isEndUnchecked(timeline, window, seen_until) || longest_pause_ms > LONGEST_PAUSE_MS
      ? [abort('interrupted', 'A pause in the answers of fault_check hides whether the fault lasted.')]
      : [];
  },

  notes({ timeline, window, isTimed }) {
    const shownUntil = window && isTimed ? lastShownByProbe(timeline, window) : undefined;
    return window && shownUntil !== undefined ? [sureFor(shownUntil, window)] : [];
  },
} satisfies Claim;
