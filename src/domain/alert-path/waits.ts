// This module splits the time that an alert took, or would have taken, into waits. For an alert that was too slow, it
// names the waits to blame and works out the settings that would meet the SLA.

import { seconds } from '../text.js';
import { pendingSeconds, written } from './forecast.js';
import type { AlertPath, FollowedRule, PathSettings } from './path.js';

type Setting = 'scrape_interval' | 'evaluation_interval' | 'for' | 'group_wait';
export type WaitKind = Setting | 'metric' | 'handover' | 'group_interval' | 'delivery';

export interface Wait {
  kind: WaitKind;
  /** In this run. For a stage that the restore cut off, what its setting makes it. */
  seconds: number;
  /** The longest that it can be with the same settings. */
  worst: number;
}

/** What a notice may take on its way, beyond the wait that Alertmanager was told to make. */
export const TRANSIT_SECONDS = 2;

/** Prometheus sends a resolved alert again and again for this long, which can keep its Alertmanager group open. */
export const RESOLVED_RESENT_SECONDS = 900;

const between = (from: number, to: number): number => Math.max(0, to - from) / 1000;
const plain = (kind: WaitKind, length: number): Wait => ({ kind, seconds: length, worst: length });

function scrapeWait(length: number, { scrape_s, scrape_timeout_s }: PathSettings): Wait {
  const worst = (scrape_s ?? 0) + (scrape_timeout_s ?? 0);
  // A longer wait than one scrape can explain is the exporter's own, or that of a window in the expression.
  return length > worst * 1.1 ? plain('metric', length) : { kind: 'scrape_interval', seconds: length, worst };
}

function noticeWaits({ stages, awaited }: AlertPath, { settings, group_was_open }: FollowedRule): Wait[] {
  const { firing, at_alertmanager, delivered } = stages;
  if (!awaited.includes('delivered')) {
    return firing === null || at_alertmanager === null ? [] : [plain('handover', between(firing, at_alertmanager))];
  }
  const groupWait = settings.group_wait_s ?? 0;
  if (firing === null || delivered === null) return [plain('group_wait', groupWait)];
  const held = between(firing, delivered);
  const untilNext = Math.min(held, settings.group_interval_s ?? 0);
  if (group_was_open && untilNext > groupWait + TRANSIT_SECONDS) {
    return [plain('group_interval', untilNext), plain('delivery', held - untilNext)];
  }
  const waited = Math.min(held, groupWait);
  return [{ kind: 'group_wait', seconds: waited, worst: groupWait }, plain('delivery', held - waited)];
}

/** In the order of the path. */
export function waitsOf(path: AlertPath, rule: FollowedRule): Wait[] {
  const { fault, bad_scrape, pending, firing } = path.stages;
  const { evaluation_s } = rule.settings;
  const matchedAt = bad_scrape ?? pending ?? fault;
  const untilPending = pending === null ? evaluation_s : between(matchedAt, pending);
  const waits: Wait[] = [
    scrapeWait(between(fault, matchedAt), rule.settings),
    { kind: 'evaluation_interval', seconds: untilPending, worst: evaluation_s },
    plain('for', pending === null || firing === null ? pendingSeconds(rule.settings) : between(pending, firing)),
    ...noticeWaits(path, rule),
  ];
  return waits.filter(({ worst }) => worst > 0);
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** The longest wait, with any other that is large or without which the SLA would still be missed. */
export function toBlame(waits: Wait[], slaSeconds: number): Wait[] {
  const longestFirst = waits.toSorted((a, b) => b.seconds - a.seconds);
  const large = Math.max(slaSeconds / 3, (longestFirst[0]?.seconds ?? 0) / 4);
  const blamed = longestFirst.filter(
    (wait, index) =>
      index === 0 || wait.seconds >= large || sum(longestFirst.slice(index).map((it) => it.seconds)) > slaSeconds,
  );
  return waits.filter((wait) => blamed.includes(wait));
}

const SETTINGS: WaitKind[] = ['scrape_interval', 'evaluation_interval', 'for', 'group_wait'] satisfies Setting[];

/** The settings among the blamed waits, each cut by the same share, so that even the worst case is in time. */
export function changeToMeet(waits: Wait[], blamed: Wait[], settings: PathSettings, slaSeconds: number): string[] {
  const cut = blamed.filter(({ kind }) => SETTINGS.includes(kind));
  if (cut.length === 0) return [];
  const spare = Math.min(TRANSIT_SECONDS, slaSeconds / 10);
  const rest = sum(waits.filter((wait) => !cut.includes(wait)).map(({ worst }) => worst));
  const cuttable = sum(cut.map(({ worst }) => worst));
  const raise = `raise alert_sla_seconds to ${Math.ceil(rest + cuttable + TRANSIT_SECONDS)}`;
  const share = Math.min(1, (slaSeconds - spare - rest) / cuttable);

  const allowed = (kind: Setting): number | undefined => {
    const wait = cut.find((it) => it.kind === kind);
    // A scrape can hang for as long as its interval.
    return wait && Math.floor((wait.worst * share) / (kind === 'scrape_interval' ? 2 : 1));
  };
  const [scrape, evaluation] = [allowed('scrape_interval'), allowed('evaluation_interval')];
  if (share < 0 || scrape === 0 || evaluation === 0) {
    const names = cut.map(({ kind }) => kind).join(' and ');
    return [`Shorten ${names}, and the rest of the path too, which can take ${seconds(rest)}; or ${raise}.`];
  }
  const step = evaluation ?? settings.evaluation_s;
  const pending = allowed('for');
  const changes = Object.entries({
    scrape_interval: scrape,
    evaluation_interval: evaluation,
    for: pending && Math.floor(pending / step) * step,
    group_wait: allowed('group_wait'),
  }).flatMap(([name, value]) => (value === undefined ? [] : `${name}: ${written(value)}`));
  return [`To meet the SLA of ${seconds(slaSeconds)}, set ${changes.join(' and ')}; or ${raise}.`];
}
