// This module says whether a target's alert sources are quiet, so that an alert which comes later is the fault's own.
// A source of notices cannot tell a repeat of an old alert from a new one, so its past is searched for one still open.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Stop } from '../claims/timeline.js';
import { CLOCK_SKEW_MS, type AlertReading, type SeenAlert } from '../shared/readings.js';
import { plural } from '../shared/text.js';
import type { AlertSource } from './source-kind.js';

/** An hour more than Alertmanager's default repeat_interval. */
const LOOKBACK_SECONDS = 5 * 3600;
/** How long after a recovery its fault's notice may still come: Alertmanager's default group_interval, and a minute. */
const DELIVERY_MS = 360_000;
/** A timer may fire a little early by the wall clock. */
const SETTLING_MS = 50;

/** When an earlier run's fault was live on this target, in epoch ms: from its inject to its confirmed recovery. */
export interface EarlierFault {
  from: number;
  to: number;
}

export interface Baseline {
  source: AlertSource;
  reading: AlertReading;
}

/** An open notice, with its times on Smith's clock. */
interface Open {
  alert: SeenAlert;
  beganAt: number;
  noticedAt: number;
}

export function readBaselines(sources: AlertSource[]): Promise<Baseline[]> {
  return Promise.all(
    sources.map(async (source) => {
      const backMs = source.shows === 'notices' ? (source.lookbackSeconds ?? LOOKBACK_SECONDS) * 1000 : 0;
      return { source, reading: await source.read(Date.now() - backMs - CLOCK_SKEW_MS) };
    }),
  );
}

const unhealthy = (why: string): Stop => ({
  reason: 'unhealthy_baseline',
  detail: `The baseline was not healthy: ${why}.`,
});
const named = ({ name }: SeenAlert): string => (name ? ` (${name})` : '');

/** One that is pending, silenced or sent to nobody is still trouble that the fault did not cause. */
export const openAlertIn = (alerts: SeenAlert[]): SeenAlert | undefined =>
  alerts.find(({ state }) => state !== 'resolved' && state !== 'rule_error');

function stateObjection({ name }: AlertSource, alerts: SeenAlert[]): Stop | undefined {
  const open = openAlertIn(alerts);
  if (open) {
    const state = open.state === 'unrecognised' ? 'open' : open.state;
    const detail = `A matching alert${named(open)} was already ${state} in ${name}, so this fault could not prove it. Wait until it resolves.`;
    return { reason: 'alert_already_firing', detail };
  }
  const blind = alerts.find(({ state }) => state === 'rule_error');
  return blind && unhealthy(`${name} shows that a matching rule${named(blind)} cannot be evaluated`);
}

/** A search that fires on each tick goes on for as long as its window holds the fault, and would fire under the next. */
function isStillRepeating(notices: Open[]): boolean {
  const [last, before] = [...new Set(notices.map(({ noticedAt }) => noticedAt))].sort((a, b) => b - a);
  return last !== undefined && before !== undefined && Date.now() < last + Math.min(2 * (last - before), DELIVERY_MS);
}

function blockingNotices(open: Open[], earlier: EarlierFault[], isCleared: (notice: Open) => boolean): Open[] {
  const latestFirst = earlier.toSorted((a, b) => b.from - a.from);
  const causeOf = ({ beganAt }: Open): EarlierFault | undefined =>
    latestFirst.find(({ from, to }) => from - CLOCK_SKEW_MS <= beganAt && beganAt <= to + DELIVERY_MS);
  return [undefined, ...latestFirst].flatMap((fault) => {
    const notices = open.filter((notice) => causeOf(notice) === fault);
    return isStillRepeating(notices) ? notices : notices.filter((notice) => !fault && !isCleared(notice));
  });
}

function ageOf({ noticedAt }: Open): string {
  if (Number.isNaN(noticedAt)) return '';
  const minutes = Math.floor((Date.now() - noticedAt) / 60_000);
  return minutes < 1 ? ' less than a minute ago' : ` ${plural(minutes, 'minute')} ago`;
}

function noticeObjection(
  source: AlertSource,
  open: Open[],
  earlier: EarlierFault[],
  hasStates: boolean,
): Stop | undefined {
  const isCleared = ({ alert }: Open): boolean => hasStates && !alert.isOutOfSight;
  // A channel only passes on what a monitor says. A SIEM's search is a monitor itself, and may go on firing.
  const mayBeOpen = source.showsDelivery ? open.filter((notice) => !isCleared(notice)) : open;
  const [latest] = blockingNotices(mayBeOpen, earlier, isCleared).sort((a, b) => b.noticedAt - a.noticedAt);
  if (!latest) return undefined;
  const detail =
    `A matching alert${named(latest.alert)} was ${latest.alert.state} in ${source.name}${ageOf(latest)}, and nothing shows ` +
    'that it is over, so a repeat of it could pass for this fault. Wait until it resolves. If it has, list the monitor ' +
    'that raised it in alert_source too, or shorten lookback_seconds.';
  return { reason: 'alert_already_firing', detail };
}

/** What one source holds against a run. `all` are the target's sources, this one among them. */
export function objectionOf({ source, reading }: Baseline, all: Baseline[], earlier: EarlierFault[]): Stop | undefined {
  if (reading.status === 'unknown') return unhealthy(`the alert source ${source.name} ${reading.detail}`);
  if (source.shows === 'states') return stateObjection(source, reading.alerts);
  const onOurClock = (at: number | null | undefined): number => (at ?? NaN) - (reading.skewMs ?? 0);
  // A repeat of a failed rule's notice, or of one that is no alert, could never count.
  const open = reading.alerts
    .filter(({ state, hasEnded }) => !hasEnded && !['resolved', 'rule_error', 'unrecognised'].includes(state))
    .map((alert) => ({
      alert,
      beganAt: onOurClock(alert.beganAt ?? alert.noticedAt),
      noticedAt: onOurClock(alert.noticedAt ?? alert.beganAt),
    }));
  const ofStates = all.filter((other) => other.source.shows === 'states');
  const hasQuietStates = ofStates.length > 0 && ofStates.every((other) => !objectionOf(other, all, earlier));
  return noticeObjection(source, open, earlier, hasQuietStates);
}

function firstObjection(baselines: Baseline[], earlier: EarlierFault[]): Stop | undefined {
  // A source of states knows better what is open, so it speaks first.
  const isOfNotices = ({ source }: Baseline): number => Number(source.shows === 'notices');
  return baselines
    .toSorted((a, b) => isOfNotices(a) - isOfNotices(b))
    .map((baseline) => objectionOf(baseline, baselines, earlier))
    .find(Boolean);
}

/** For how long yet a notice that is already there would pass for a fault's own, since a run allows for clock skew. */
const freshForMs = (baselines: Baseline[]): number =>
  baselines
    .flatMap(({ reading }) => (reading.status === 'read' ? reading.alerts : []))
    .filter(({ state }) => state === 'firing')
    .reduce((longest, { beganAt }) => Math.max(longest, (beganAt ?? 0) + CLOCK_SKEW_MS + 1 - Date.now()), 0);

const TOO_FRESH: Stop = {
  reason: 'alert_already_firing',
  detail:
    'A matching notice is dated so late that it would pass for this fault. Check the clock of its source, and try again.',
};

/** Why a fault could prove nothing with these sources now; undefined if they are all readable and quiet. */
export async function alertObjection(sources: AlertSource[], earlier: EarlierFault[]): Promise<Stop | undefined> {
  const baselines = await readBaselines(sources);
  const objection = firstObjection(baselines, earlier);
  const waitMs = freshForMs(baselines);
  if (objection || waitMs === 0) return objection;
  await sleep(Math.min(waitMs, CLOCK_SKEW_MS) + SETTLING_MS);
  const later = await readBaselines(sources);
  return firstObjection(later, earlier) ?? (freshForMs(later) > 0 ? TOO_FRESH : undefined);
}
