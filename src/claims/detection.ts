// This module is the claim that the monitoring notices: the probe turns within its SLA, in a sample made under the fault.

import type { Run } from '../run/open-run.js';
import { seconds } from '../shared/text.js';
import { abort, type Claim, type Ended, type FaultWindow, type Issue, issue, type Row } from './claim.js';
import {
  beforeFault,
  lateBy,
  lateness,
  missedAt,
  NOT_SEEN,
  type Sighting,
  signalAnsweredAt,
  signalCase,
  signalFact,
  signalResult,
  type Timing,
  timingOf,
  type Until,
  watchSignal,
  whileLive,
} from './signal.js';
import { detectionSpan, flapped, lostIssues, lostOracle, ORACLE_LOST, turnedEarly } from './spans.js';
import type { Rules, Span } from './timeline.js';

const LATE: Row = {
  kind: 'detection_late',
  effect: 'fail',
  severity: 'medium',
  route: ['niobe'],
  advice: ({ target, detection, rules }) => ({
    why: `A real failure of ${target} would go unseen for ${lateBy(detection, rules.detect_sla_seconds)} than its SLA allows.`,
    actions: ["Shorten the probe's check or scrape interval, or the number of failures that it waits for."],
  }),
};

const MISSING: Row = {
  kind: 'detection_missing',
  effect: 'fail',
  severity: 'high',
  route: ['niobe'],
  advice: ({ target, inject_action: fault, timeline }) => ({
    why: `The monitoring showed ${target} as healthy throughout the fault. A real failure of this kind would go unseen.`,
    actions: [
      `Check that the probe watches the part that ${fault} breaks, and not the service in front of it.`,
      // The probe saw nothing, so only a `fault_check` can have seen the fault.
      ...(timeline.restore?.witnessed
        ? []
        : [`Check that ${fault} really breaks it. A fault_check on the target proves that on every run.`]),
    ],
  }),
};

const FLAPPED: Row = {
  kind: 'probe_flapped',
  effect: 'none',
  severity: 'medium',
  route: ['niobe'],
  advice: () => ({
    why: 'A probe that goes back to up during a fault resets alert timers and resolves incidents that are not over.',
    actions: ['Find what reported healthy during the fault, such as a restart loop or a check of several nodes.'],
  }),
};

export function pollProbe(run: Run, until: Until, isCancelled: () => boolean): Promise<Sighting> {
  const { sources } = run.outside;
  const first = sources().probe;
  if (!first) return Promise.resolve({ at: null, stop: { reason: 'interrupted' } });
  return watchSignal(
    run,
    {
      slaSeconds: run.target.detect_sla_seconds,
      fastestPollSeconds: first.fastestPollSeconds,
      read: () => (sources().probe ?? first).read(run.state.references.probe),
      entryOf: (read) => ({ type: 'probe', read }),
      seenAt: ({ probe, injectAt }) => detectionSpan(probe.spans, injectAt)?.from ?? null,
    },
    until,
    isCancelled,
  );
}

const hasSampledFault = (probe: Span[], { sureAt }: FaultWindow): boolean =>
  probe.some((span) => (span.sampled_to ?? 0) >= sureAt);

export function detectionTiming(probe: Span[], window: FaultWindow, rules: Rules): Timing {
  const turned = detectionSpan(probe, window.injectAt);
  // A monitor that samples too rarely is late. One that never samples again is lost, which is another row.
  const ups = turned || hasSampledFault(probe, window) ? probe.filter(({ status }) => status === 'up') : [];
  const quiet = ups.findLast((span) => !turned || span.from < turned.from);
  return timingOf(turned?.from ?? null, quiet?.to ?? -Infinity, window, rules.detect_sla_seconds);
}

export const earlyTurnIssues = (probe: Span[], window: FaultWindow): Issue[] =>
  turnedEarly(probe, window.faultAt)
    ? [abort('unhealthy_baseline', `The probe had turned ${beforeFault(window)}, so this run proves nothing about it.`)]
    : [];

/** `hasSampled`: the monitoring made a sample under the fault. */
export function turnIssues(run: Ended, timing: Timing, hasSampled: boolean): Issue[] {
  const { timeline, window, rules, isFinished } = run;
  const { probe } = timeline;
  const sla = rules.detect_sla_seconds;
  const isOpen = timing.outcome === 'open' && isFinished && !lostOracle(probe);
  const isFrozen = probe.some((span) => span.reads > 1) && !hasSampled;
  return [
    timing.outcome === 'late' && issue(LATE, `The probe turned ${lateness(timing, sla)}.`),
    timing.outcome === 'never' && issue(MISSING, `The probe never turned ${whileLive(window, sla)}.`),
    isOpen &&
      (isFrozen
        ? issue(
            ORACLE_LOST,
            'The monitoring still answered, but made no new sample of the probe under the fault.',
            'high',
          )
        : abort('interrupted', 'A pause in sampling hides whether the probe turned within its SLA.')),
    flapped(probe, window) && issue(FLAPPED, 'The probe flapped: it went back to up while the fault was live.'),
  ].filter((found) => found !== false);
}

export const detection = {
  keys: (field) => ({
    probe: field.probe.describe('What the monitoring says of the touched part. A bare name reads the snapshot.'),
    detect_sla_seconds: field.seconds.describe('How soon the probe must turn.'),
  }),
  rules: ({ detect_sla_seconds }) => ({ detect_sla_seconds }),
  isMade: ({ drill }) => !drill,

  isLost: ({ probe }) => lostOracle(probe) !== undefined,
  answeredAt(run) {
    const { probe, injectAt } = run.evidence;
    const quietAt = probe.spans.findLast(({ status }) => status !== 'unknown')?.to ?? null;
    const seenAt = detectionSpan(probe.spans, injectAt)?.from ?? null;
    return signalAnsweredAt(run, seenAt, quietAt, run.rules.detect_sla_seconds);
  },

  rows: [LATE, MISSING, FLAPPED],
  needsFaultUntil: ({ timeline, window, rules }) =>
    missedAt(detectionTiming(timeline.probe, window, rules), window, rules.detect_sla_seconds),
  issues(run) {
    const { timeline, window, rules, isTimed } = run;
    const { probe } = timeline;
    if (!isTimed) return [];
    const early = earlyTurnIssues(probe, window);
    return [
      ...lostIssues('The probe', lostOracle(probe)),
      ...(early[0] ? early : turnIssues(run, detectionTiming(probe, window, rules), hasSampledFault(probe, window))),
    ];
  },
  results: ({ timeline, window, rules }) => ({
    detection: signalResult(window ? detectionTiming(timeline.probe, window, rules) : NOT_SEEN),
  }),

  terms: (card) => [['Detection SLA', `${seconds(card.detect_sla_seconds)} (${card.probe_type})`]],
  facts: ({ detection, rules, timeline }) => [['Detection', signalFact(detection, rules.detect_sla_seconds, timeline)]],
  testCases: (record, { failure, aborted }) => [signalCase('detection', record.detection, failure ?? aborted)],
} satisfies Claim;
