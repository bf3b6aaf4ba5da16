// This module judges whether the alert cleared after the restore, where the target claims that it does.

import type { RunRecord } from '../record.js';
import { seconds } from '../text.js';
import type { AlertTrace, Rules, Timeline } from '../timeline.js';
import { type Issue, issue } from './issues.js';
import { DEADLINE_SLACK_MS } from './signals.js';

/**
 * The sources in which an alert that came must clear. Slack and the like are often never told of an alert's end, so
 * they count only for a claim, and only where no source lists open alerts.
 */
export function mustClear(alerts: AlertTrace[], isClaimed: boolean): AlertTrace[] {
  const ofStates = alerts.filter(({ shows_notices }) => !shows_notices);
  return (ofStates.length > 0 || !isClaimed ? ofStates : alerts).filter(({ seen_at }) => seen_at !== null);
}

/** `finished`: the run watched the fault to its end, so an open question is itself a reason to abort. */
export function resolveIssues({ alerts, restore }: Timeline, rules: Rules, finished: boolean): Issue[] {
  if (rules.resolve_sla_seconds === undefined || !finished || !restore) return [];
  const sla = `its SLA of ${seconds(rules.resolve_sla_seconds)}`;
  const deadline = restore.started_at + rules.resolve_sla_seconds * 1000;
  const after = (at: number): string => `${seconds((at - restore.started_at) / 1000)} after the restore`;
  return mustClear(alerts, true).flatMap(({ source, cleared_at = Infinity, still_open_at = 0 }) => {
    if (cleared_at <= deadline) return [];
    // While the fault may be live, an alert that stays is right.
    if (!restore.confirmed || still_open_at < deadline - DEADLINE_SLACK_MS) {
      return issue(
        'interrupted',
        `Smith could not see whether the alert cleared in the ${source} source within ${sla}.`,
      );
    }
    const what = cleared_at === Infinity ? `was still open ${after(still_open_at)}` : `cleared ${after(cleared_at)}`;
    return issue('resolve_late', `The alert in the ${source} source ${what}, past ${sla}.`);
  });
}

/** Undefined where it is not claimed, or no alert came. */
export function resolveResult({ alerts, restore }: Timeline, { resolve_sla_seconds }: Rules): RunRecord['resolve'] {
  const times = mustClear(alerts, true).map(({ cleared_at }) => cleared_at ?? Infinity);
  if (resolve_sla_seconds === undefined || !restore || times.length === 0) return undefined;
  const elapsed_s = Math.round(Math.max(...times) - restore.started_at) / 1000;
  const cleared = Number.isFinite(elapsed_s);
  return { cleared, within_sla: elapsed_s <= resolve_sla_seconds, elapsed_s: cleared ? elapsed_s : null };
}

/** For a target that makes no claim. */
export function lingeringNotes({ alerts, restore }: Timeline, rules: Rules): string[] {
  if (rules.resolve_sla_seconds !== undefined || !restore?.confirmed) return [];
  return alerts
    .filter(({ cleared_at, still_open_at }) => cleared_at === undefined && (still_open_at ?? 0) >= restore.finished_at)
    .map(
      ({ source }) =>
        `The alert was still open in the ${source} source after recovery. resolve_sla_seconds would time it.`,
    );
}
