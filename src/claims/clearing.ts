// This module is the claim that the alert clears after the restore. A target that does not make it is still told of an
// alert that outlasts the recovery.

import type { JournalState } from '../journal/state.js';
import type { Run } from '../run/open-run.js';
import { CLOCK_SKEW_MS } from '../shared/readings.js';
import { seconds } from '../shared/text.js';
import { unclearIssue } from './alert.js';
import { abort, type Claim, issue, type Row, skipped } from './claim.js';
import { poll } from './polling.js';
import { DEADLINE_SLACK_MS, EARLY_READ_MS, inSeconds } from './signal.js';
import type { AlertTrace } from './timeline.js';

const LATE: Row = {
  kind: 'resolve_late',
  effect: 'fail',
  severity: 'medium',
  route: ['niobe'],
  advice: ({ target, owner }) => ({
    why: `An alert that outlives its cause teaches ${owner} to ignore it, and hides the next failure of ${target}.`,
    actions: [
      "Shorten the rule's keep_firing_for, or the window in its expression. If it cleared there, check that its receiver is told of resolved alerts.",
    ],
  }),
};

/**
 * The sources in which an alert that came must clear. Slack and the like are often never told of an alert's end, so
 * they count only for a claim, and only where no source lists open alerts.
 */
function mustClear(alerts: AlertTrace[], isClaimed: boolean): AlertTrace[] {
  const ofStates = alerts.filter(({ shows_notices }) => !shows_notices);
  return (ofStates.length > 0 || !isClaimed ? ofStates : alerts).filter(({ seen_at }) => seen_at !== null);
}

export const tracesIn = ({ evidence }: JournalState): AlertTrace[] => evidence?.alerts.map(({ trace }) => trace) ?? [];

/** A run that was stopped, or whose fault may still be live, is to be recorded at once. */
export const isOrderly = ({ stop, restoration }: JournalState): boolean =>
  ['observed', 'max_duration'].includes(stop?.stop.reason ?? '') && restoration?.confirmed !== false;

/** Runs beside the restore, which waits for none of it. Confirming recovery can take longer than the alert is given. */
export async function watchClearing(run: Run, isCancelled: () => boolean): Promise<void> {
  await run.waitFor(
    ({ restoreAt, restoration, inject, stop }) => restoreAt ?? restoration ?? ((!inject && stop) || isCancelled()),
    Infinity,
    50,
  );
  const { restoreAt, evidence } = run.state;
  if (restoreAt === undefined || !evidence || run.target.drill) return;
  const { resolve_sla_seconds: claim, late_grace_seconds, poll_interval_seconds } = run.target;
  const deadline = restoreAt + (claim ?? 0) * 1000;
  // With no claim, the last read is the first after recovery.
  const lastReadAt = (): number =>
    claim === undefined ? (run.state.restoration?.finished_at ?? Infinity) : deadline + late_grace_seconds * 1000;
  const isOver = (): boolean =>
    isCancelled() ||
    !isOrderly(run.state) ||
    run.state.ending !== undefined ||
    run.outside.veto()?.reason === 'kill_switch';

  const traces = tracesIn(run.state);
  const watch = async (trace: AlertTrace): Promise<void> => {
    const index = traces.indexOf(trace);
    const source = run.outside.sources().alerts[index];
    if (!source) return;
    await poll(run, {
      read: () => source.read(evidence.injectAt - CLOCK_SKEW_MS),
      everySeconds: () => Math.min(poll_interval_seconds, claim === undefined ? Infinity : source.fastestPollSeconds),
      alsoAt: () => [...(claim === undefined ? [] : [deadline - EARLY_READ_MS, deadline]), lastReadAt()],
      isOver: () => trace.cleared_at !== undefined || isOver(),
      onRead: async (read) => {
        await run.note({ type: 'alerts_after', source: index, read });
        return read.startedAt >= lastReadAt();
      },
    });
  };
  await Promise.all(mustClear(traces, claim !== undefined).map(watch));
}

export const clearing = {
  keys: (field) => ({
    resolve_sla_seconds: field.seconds
      .optional()
      .describe('How soon after the restore the alert must clear. Default: no such claim.'),
  }),
  rules: ({ resolve_sla_seconds }) => (resolve_sla_seconds === undefined ? {} : { resolve_sla_seconds }),
  isMade: ({ drill }) => !drill,

  rows: [LATE],
  issues({ timeline: { alerts, restore }, window: { endAt }, rules: { resolve_sla_seconds }, isFinished }) {
    if (resolve_sla_seconds === undefined || !isFinished) return [];
    const sla = `its SLA of ${seconds(resolve_sla_seconds)}`;
    const deadline = endAt + resolve_sla_seconds * 1000;
    const after = (at: number): string => `${seconds((at - endAt) / 1000)} after the restore`;
    return mustClear(alerts, true).flatMap(({ source, cleared_at = Infinity, still_open_at = 0, unclear_end }) => {
      if (cleared_at <= deadline) return [];
      if (unclear_end && cleared_at === Infinity) return unclearIssue(source, 'resolved');
      // While the fault may be live, an alert that stays is right.
      if (!restore?.confirmed || still_open_at < deadline - DEADLINE_SLACK_MS)
        return abort(
          'interrupted',
          `Smith could not see whether the alert cleared in the ${source} source within ${sla}.`,
        );
      const what = cleared_at === Infinity ? `was still open ${after(still_open_at)}` : `cleared ${after(cleared_at)}`;
      return issue(LATE, `The alert in the ${source} source ${what}, past ${sla}.`);
    });
  },
  results({ timeline: { alerts, restore }, rules: { resolve_sla_seconds }, isFinished }) {
    const times = mustClear(alerts, true).map(({ cleared_at }) => cleared_at ?? Infinity);
    if (resolve_sla_seconds === undefined || !isFinished || !restore || times.length === 0) return {};
    const elapsed_s = inSeconds(Math.max(...times) - restore.started_at);
    const cleared = Number.isFinite(elapsed_s);
    return {
      resolve: { cleared, within_sla: elapsed_s <= resolve_sla_seconds, elapsed_s: cleared ? elapsed_s : null },
    };
  },

  notes({ timeline: { alerts, restore }, rules }) {
    if (rules.resolve_sla_seconds !== undefined || !restore?.confirmed) return [];
    return alerts.map(
      ({ source, cleared_at, still_open_at = 0 }) =>
        cleared_at === undefined &&
        still_open_at >= restore.finished_at &&
        `The alert was still open in the ${source} source after recovery. resolve_sla_seconds would time it.`,
    );
  },
  terms: ({ resolve_sla_seconds: sla }) =>
    sla === undefined ? [] : [['Resolve SLA', `${seconds(sla)} after the restore`]],
  facts({ resolve, rules }) {
    if (!resolve) return [];
    const { within_sla, elapsed_s } = resolve;
    const when =
      elapsed_s === null ? 'not seen' : `${within_sla ? 'in time' : 'late'}, ${seconds(elapsed_s)} after the restore`;
    return [['Resolved', `${when} (SLA ${seconds(rules.resolve_sla_seconds ?? 0)})`]];
  },
  testCases(record, { failure, aborted }) {
    if (!('timeline' in record) || record.rules.resolve_sla_seconds === undefined) return [];
    const result = failure ?? aborted ?? (record.resolve ? undefined : skipped('No alert came.'));
    return [{ name: 'resolve', seconds: record.resolve?.elapsed_s, result }];
  },
} satisfies Claim;
