// This module joins the claims that a target makes into its verdict, as a pure function of what was recorded. Whatever
// the evidence does not show is no PASS. What belongs to no one claim is judged here: the stop, the clocks and the restore.

import { EARLIER_CLAIMS } from '../compat/earlier-claims.js';
import type { RunRecord } from '../evidence/record.js';
import { FAULT_REMARKS } from '../shared/fault-remarks.js';
import type { TargetCard } from '../shared/target.js';
import { plural, seconds } from '../shared/text.js';
import {
  abort,
  type Claim,
  type Ended,
  type FaultWindow,
  type Issue,
  issue,
  type Judged,
  type Results,
  type RoutingSlug,
  type Row,
  SEVERITIES,
  type Severity,
  type Signals,
} from './claim.js';
import { CLAIMS, claimsIn } from './claims.js';
import { wordedFor } from './drill.js';
import { mayHaveLapsed } from './hold.js';
import { afterInject, mayBeStuck, ORACLE_LOST, turnedEarly } from './spans.js';
import type { AbortReason, Rules, Skew, Stop, Timeline } from './timeline.js';

export interface Judgement
  extends Results, Pick<RunRecord, 'verdict' | 'abort_reason' | 'restore_confirmed' | 'reasons'> {
  /** The rows of the verdict table that the run matched, the deciding one first. */
  issues: Issue[];
  /** Null when the run raises no finding. */
  severity: Severity | null;
  suggested_next: RoutingSlug[];
}

export const RESTORE_UNCONFIRMED: Row = {
  kind: 'restore_unconfirmed',
  effect: 'none',
  severity: 'critical',
  route: ['john-wick'],
  advice: ({ target, owner, env, restore_action }) => ({
    why: `The fault may still be live on ${target} (${env}).`,
    actions: [
      `Now: have ${owner} check ${target}, and run "smith recover" to try ${restore_action} again.`,
      `Find why ${restore_action} did not bring it back. Its output is in the action log under .local/.`,
      'Once the target is healthy, lift the kill switch with "smith resume".',
    ],
  }),
};

const STOPS: Record<AbortReason, string> = {
  blast_radius_exceeded: 'The service reached the abort threshold.',
  failed_open: 'A request that must be denied got through.',
  unhealthy_baseline: 'The baseline was not healthy.',
  alert_already_firing: 'A matching alert was firing before the inject.',
  inject_failed: 'The inject action failed.',
  fault_not_effective: 'The inject action succeeded, but fault_check never saw the fault.',
  fault_ended_early: 'The fault ended early.',
  oracle_lost: 'A source could no longer be read.',
  kill_switch: 'The kill switch stopped the run.',
  cancelled: 'The run was cancelled.',
  blackout: 'A blackout stopped the run.',
  timeout: 'The maximum duration came before both SLAs had passed.',
  interrupted: 'The run was interrupted.',
};

/** Harm that was seen outranks a doubt about the evidence. */
const TRIP_ORDER = ['failed_open', 'blast_radius_exceeded', 'fault_ended_early', 'interrupted', 'oracle_lost'];

export const rulesOf = (card: TargetCard): Rules =>
  Object.assign(
    {
      version: 3,
      poll_interval_seconds: card.poll_interval_seconds,
      service_poll_interval_seconds: card.service_poll_interval_seconds,
      network_path: card.network_path,
      attested_control: card.attested_control ?? null,
    },
    ...CLAIMS.map((claim) => claim.rules(card)),
  ) as Rules;

export function windowOf({ inject_at, fault_at, fault_sure_at, restore }: Timeline): FaultWindow | undefined {
  if (inject_at === null || fault_at === null || !restore) return undefined;
  return { injectAt: inject_at, faultAt: fault_at, sureAt: fault_sure_at ?? fault_at, endAt: restore.started_at };
}

/** What the failsafe ends a fault for, the gravest first. */
export function tripsOf(signals: Signals, injectAt: number, rules: Rules, claims = claimsIn(rules)): Issue[] {
  const steps = signals.clock_steps.slice(0, 1).map(({ at, ms }) => {
    const step = `stepped ${ms < 0 ? 'back' : 'forward'} by ${seconds(Math.abs(ms) / 1000)}, ${afterInject(at, injectAt)}`;
    return abort(
      'interrupted',
      `The wall clock of Smith's host ${step}, so the times of samples cannot be trusted. Run it again.`,
    );
  });
  return [...claims.flatMap((claim) => claim.trips?.(signals, injectAt, rules) ?? []), ...steps].sort(
    (a, b) => TRIP_ORDER.indexOf(a.kind) - TRIP_ORDER.indexOf(b.kind),
  );
}

export function skewSentence({ source, ms, inferred }: Skew): string {
  const by = seconds(Math.abs(ms) / 1000);
  return inferred
    ? `Samples of ${source} were dated ${by} or more before they could be read. A scrape that hangs until its timeout does that, as does a clock that is behind Smith's.`
    : `The clock of ${source} is ${by} ${ms < 0 ? 'behind' : 'ahead of'} Smith's. Synchronise the two.`;
}

/** A signal that seems to predate the fault, from a run with a skewed clock, may be nothing but that skew. */
function skewIssues({ skews, alerts, probe }: Timeline, faultAt: number): Issue[] {
  const isMisdated = alerts.some(
    ({ seen_at, dismissed }) =>
      seen_at === null && dismissed.some((why) => why === 'began_before_inject' || why === 'began_in_future'),
  );
  if (skews.length === 0 || !(isMisdated || turnedEarly(probe, faultAt))) return [];
  return [
    abort('interrupted', 'A signal is dated outside the fault, and clock skew may be all that is wrong with it.'),
  ];
}

/** The reason to abort that lies in the stop itself, if it is not the normal end of watching. */
function stopIssue({ reason, detail }: Stop, window: FaultWindow | undefined, rules: Rules): Issue | undefined {
  if (reason === 'observed') return window ? undefined : abort('interrupted', STOPS.interrupted);
  if (reason !== 'max_duration') {
    const row = [ORACLE_LOST, ...CLAIMS.flatMap(({ rows }) => rows)].find(({ kind }) => kind === reason);
    return row ? issue(row, detail ?? STOPS[reason]) : abort(reason, detail ?? STOPS[reason]);
  }
  const longerSlaMs = Math.max(rules.detect_sla_seconds, rules.alert_sla_seconds) * 1000;
  if (!window || window.endAt < window.faultAt + longerSlaMs) return abort('timeout', STOPS.timeout);
  const isHoldCut = window.endAt < window.sureAt + rules.min_hold_seconds * 1000;
  return isHoldCut ? abort('timeout', 'The maximum duration came before min_hold_seconds had passed.') : undefined;
}

type Weighed = Pick<Judged, 'isFinished' | 'isTimed' | 'isCovered'> & { observed: Issue[] };

/** What the claims make of a fault that was in effect. */
function weigh(claims: Claim[], ended: Ended): Weighed {
  const { timeline, window } = ended;
  const neededUntil = Math.max(...claims.map((claim) => claim.needsFaultUntil?.(ended) ?? 0));
  const voids = claims.flatMap((claim) => claim.voids?.(ended, neededUntil) ?? []);
  const timingIssues = [...voids, ...skewIssues(timeline, window.faultAt)];
  const isFinished = ended.isFinished && voids.length === 0;
  const isTimed = timingIssues.length + timeline.clock_steps.length === 0 && !mayHaveLapsed(timeline);
  const run = { ...ended, isFinished, isTimed };
  const gaps = isFinished ? claims.flatMap((claim) => claim.gaps?.(run) ?? []) : [];
  const observed = [...timingIssues, ...claims.flatMap((claim) => claim.issues?.(run) ?? []), ...(isTimed ? gaps : [])];
  if (isFinished && timeline.alerts.length === 0) observed.push(abort('interrupted', 'No alert source was read.'));
  return { observed, isFinished, isTimed, isCovered: isFinished && gaps.length === 0 };
}

/** Aborts come first, then failures. Where the evidence shows what the run was stopped for, it says so in the stop's place. */
function ranked(tripped: Issue[], stopped: Issue | undefined, observed: Issue[]): Issue[] {
  const explanation = [...tripped, ...observed].find((found) => found.kind === stopped?.kind);
  const matched = [...new Set([...tripped, ...(stopped ? [explanation ?? stopped] : []), ...observed])];
  return (['abort', 'fail', 'none'] as const).flatMap((effect) => matched.filter((found) => found.effect === effect));
}

function notesOn(claims: Claim[], run: Judged): string[] {
  const { probe, restore, skews, caveats, fault_remarks = [] } = run.timeline;
  const { confirmed, witnessed, reads = 0, samples = reads } = restore ?? {};
  return [
    run.hasPassed && 'Every claimed signal came within its SLA.',
    ...fault_remarks.map((word) => FAULT_REMARKS[word]),
    ...claims.flatMap((claim) => claim.notes?.(run) ?? []),
    confirmed &&
      !witnessed &&
      !run.rules.drill &&
      'The probe could not witness the recovery, since it was up before the restore.',
    confirmed &&
      samples < reads &&
      mayBeStuck(probe) &&
      `The recovery's ${reads} reads of the probe gave ${plural(samples, 'distinct sample')}.`,
    ...skews.map(skewSentence),
    ...caveats,
  ].filter((sentence) => typeof sentence === 'string');
}

function routingOf(issues: Issue[], rules: Rules): RoutingSlug[] {
  const agents = new Set(issues.filter((found) => found.severity).flatMap((found) => found.route));
  if (!rules.network_path) agents.delete('switch');
  if (agents.size > 0 && rules.attested_control) agents.add('keymaker');
  return [...agents];
}

/** What a record shows for the claims that its target does not make. */
const unclaimed = (): Omit<Results, 'alert'> => ({
  must_deny: [],
  detection: { fired: false, within_sla: false, elapsed_s: null },
  failover: { claimed: false, held: null, samples: 0, longest_gap_s: null },
  service: null,
});

/** A timeline is judged by the claims of the release that recorded it. */
export function judge(timeline: Timeline, rules: Rules): Judgement {
  const claims = claimsIn(rules, EARLIER_CLAIMS[rules.version]);
  const { inject_at: injectAt, restore } = timeline;
  const window = windowOf(timeline);
  const stopped = stopIssue(timeline.stop, window, rules);
  const tripped = injectAt === null ? [] : tripsOf(timeline, injectAt, rules, claims);
  const { observed, ...weighed } = window
    ? weigh(claims, { timeline, rules, window, isFinished: !stopped && tripped.length === 0, isTimed: true })
    : { observed: [], isFinished: false, isTimed: false, isCovered: false };

  const found = ranked(tripped, stopped, observed);
  if (injectAt !== null && !restore?.confirmed)
    found.push(
      issue(RESTORE_UNCONFIRMED, `Recovery is NOT confirmed: ${restore?.detail ?? 'no restore was recorded'}.`),
    );

  const issues = found.map((each) => ({ ...each, sentence: wordedFor(rules, each.sentence) }));
  const [deciding] = issues;
  const verdict = ({ abort: 'ABORTED', fail: 'FAIL', none: 'PASS' } as const)[deciding?.effect ?? 'none'];
  const run = { timeline, rules, window, ...weighed, hasPassed: verdict === 'PASS' };
  const results = Object.assign(unclaimed(), ...claims.map((claim) => claim.results?.(run))) as Results;
  return {
    verdict,
    abort_reason: deciding?.effect === 'abort' ? (deciding.kind as AbortReason) : null,
    ...results,
    restore_confirmed: injectAt === null ? null : (restore?.confirmed ?? false),
    reasons: [...issues.map((found) => found.sentence), ...notesOn(claims, run).map((note) => wordedFor(rules, note))],
    issues,
    severity: SEVERITIES.findLast((severity) => issues.some((found) => found.severity === severity)) ?? null,
    suggested_next: routingOf(issues, rules),
  };
}
