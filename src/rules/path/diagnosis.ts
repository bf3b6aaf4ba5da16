// This module reads the path of an alert that was late or never came, and says which stage broke and what to change.
// It says nothing where the path does not show the cause, since a wrong diagnosis is worse than none.

import { lossOf, wordedFor } from '../../claims/drill.js';
import { judge } from '../../claims/judge.js';
import {
  type AlertPath,
  type Block,
  type FollowedRule,
  type PathSettings,
  pathsOf,
} from '../../evidence/alert-path-schema.js';
import type { RunRecord } from '../../evidence/record.js';
import { seconds } from '../../shared/text.js';
import { pendingSeconds, RESOLVED_RESENT_SECONDS, TRANSIT_SECONDS, written } from './forecast.js';

type Cause =
  | 'no_rule'
  | 'unhealthy'
  | 'never_matched'
  | 'lookback'
  | 'labels_differ'
  | 'did_not_hold'
  | 'not_received'
  | 'not_delivered'
  | Block['by']
  | WaitKind;

export interface Diagnosis {
  causes: Cause[];
  /** What happened, and what to do: whole sentences. */
  what: string[];
  fixes: string[];
}

const because = (cause: Cause, what: string, fix?: string): Diagnosis => ({
  causes: [cause],
  what: [what],
  fixes: fix ? [fix] : [],
});

const joined = (parts: Diagnosis[]): Diagnosis => ({
  causes: parts.flatMap(({ causes }) => causes),
  what: parts.flatMap(({ what }) => what),
  fixes: parts.flatMap(({ fixes }) => fixes),
});

// An alert that nothing stopped only waited too long. Its time is split into waits, to find those to blame.

type Setting = 'scrape_interval' | 'evaluation_interval' | 'for' | 'group_wait';
type WaitKind = Setting | 'query_offset' | 'metric' | 'handover' | 'group_interval' | 'delivery';

interface Wait {
  kind: WaitKind;
  /** In this run. For a stage that the restore cut off, what its setting makes it. */
  seconds: number;
  /** The longest that it can be with the same settings. */
  worst: number;
}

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
function waitsOf(path: AlertPath, rule: FollowedRule): Wait[] {
  const { fault, bad_scrape, pending, firing } = path.stages;
  const { evaluation_s, query_offset_s = 0 } = rule.settings;
  const matchedAt = bad_scrape ?? pending ?? fault;
  const untilPending = pending === null ? evaluation_s : between(matchedAt + query_offset_s * 1000, pending);
  const waits: Wait[] = [
    scrapeWait(between(fault, matchedAt), rule.settings),
    plain('query_offset', query_offset_s),
    { kind: 'evaluation_interval', seconds: untilPending, worst: evaluation_s },
    plain('for', pending === null || firing === null ? pendingSeconds(rule.settings) : between(pending, firing)),
    ...noticeWaits(path, rule),
  ];
  return waits.filter(({ worst }) => worst > 0);
}

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** The longest wait, with any other that is large or without which the SLA would still be missed. */
function toBlame(waits: Wait[], slaSeconds: number): Wait[] {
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
function changeToMeet(waits: Wait[], blamed: Wait[], settings: PathSettings, slaSeconds: number): string[] {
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

function heldInGroup({ name, settings: { group_interval_s } }: FollowedRule): Diagnosis {
  const interval = written(group_interval_s ?? 0);
  const cooldown = Math.ceil((group_interval_s ?? 0) + RESOLVED_RESENT_SECONDS + 60);
  return because(
    'group_interval',
    `${name} joined a group with a recent notice, so Alertmanager held it for the next (group_interval: ${interval}).`,
    `Lower group_interval below the SLA, or add a label to group_by that gives this alert a group of its own. ` +
      `If the recent notice was an earlier run's, set cooldown_seconds to ${cooldown}.`,
  );
}

function slow({ kind, seconds: length }: Wait, rule: FollowedRule, hasFired: boolean): Diagnosis {
  const { name, settings } = rule;
  const took = seconds(length);
  const set = (value: number | null): string => `${kind}: ${written(value ?? 0)}`;
  switch (kind) {
    case 'scrape_interval':
      return because(kind, `The first bad scrape came ${took} after the fault (${set(settings.scrape_s)}).`);
    case 'evaluation_interval':
      return because(kind, `${name} had to wait ${took} to be evaluated (${set(settings.evaluation_s)}).`);
    case 'query_offset':
      return because(
        kind,
        `${name} is evaluated on data that is ${took} old (${set(length)}).`,
        "Lower its group's query_offset, or the server's rule_query_offset.",
      );
    case 'for':
      return because(kind, `${name} ${hasFired ? 'was' : 'has to be'} pending for ${took} (${set(settings.for_s)}).`);
    case 'group_wait':
      return because(kind, `Alertmanager holds the first notice of ${name} back (${set(settings.group_wait_s)}).`);
    case 'group_interval':
      return heldInGroup(rule);
    case 'metric':
      return because(
        kind,
        `The metrics took ${took} to cross the threshold of ${name}, which is longer than a scrape explains.`,
        "Shorten the exporter's own checks, or the window in the rule's expression.",
      );
    case 'handover':
      return because(
        kind,
        `${name} was seen at Alertmanager ${took} after it fired.`,
        'Check the link from its server to Alertmanager, and that poll_interval_seconds is well below the SLA.',
      );
    case 'delivery':
      return because(
        kind,
        `The notice of ${name} took ${took} to arrive once it was ${settings.group_wait_s === null ? 'firing' : 'due'}.`,
        "Look for retries in Alertmanager's log, and for delays at the receiving end.",
      );
  }
}

/** Undefined if the waits do not come near to explaining the miss. */
function tooSlow(path: AlertPath, rule: FollowedRule, slaSeconds: number): Diagnosis | undefined {
  const waits = waitsOf(path, rule);
  if (sum(waits.map((wait) => wait.seconds)) < slaSeconds * 0.8) return undefined;
  const blamed = toBlame(waits, slaSeconds);
  const found = joined(blamed.map((wait) => slow(wait, rule, path.stages.firing !== null)));
  return { ...found, fixes: [...changeToMeet(waits, blamed, rule.settings, slaSeconds), ...found.fixes] };
}

const SHORTEST_TRANSIT_MS = 500;

function noRule({ missing, others, engine = 'Prometheus' }: AlertPath): Diagnosis {
  if (!missing?.name) {
    const fix =
      others.length > 0 ? 'Match one of the alerts that did fire, or add a rule.' : 'Add a rule for this fault.';
    return because('no_rule', `No rule in ${engine} raised an alert with the labels that this target matches.`, fix);
  }
  const meant = missing.nearest ?? (others.length === 1 ? others[0] : undefined);
  return because(
    'no_rule',
    `${engine} has no rule named ${missing.name}.`,
    meant
      ? `If ${meant} is the alert that you meant, set alertname: ${meant} in the target's match.`
      : `Correct alertname in the target's match, or have ${engine} load the rule. If another server has it, set rule_source.`,
  );
}

function blocked(name: string, { by, setting }: Block): Diagnosis {
  const where = setting ? ` (${setting})` : '';
  const [what, fix] = {
    silenced: ['it was silenced', 'Expire or narrow the silence in Alertmanager that covers it.'],
    inhibited: ['another alert inhibited it', "Narrow the entry of Alertmanager's inhibit_rules that hid it."],
    muted: [`its route was muted${where}`, 'Narrow that time interval, or give the alert a route that is always open.'],
    unrouted: [
      `it was routed to nobody${where}`,
      'Route it to the receiver that should hear of it, and check that this receiver has an integration.',
    ],
    misrouted: [
      `it went to another receiver${where} than the one that this target names`,
      "Correct the route's matchers, or the receiver of the target's alert source.",
    ],
  }[by];
  return because(by, `${name} fired, but ${what}.`, fix);
}

/** What the scan found at that stage takes the place of a guess. */
function explained(guess: Diagnosis, { problems = [] }: FollowedRule, stage: string, codes?: string[]): Diagnosis {
  const found = problems.filter((problem) => problem.stage === stage && (codes?.includes(problem.code) ?? true));
  return found.length > 0 ? { ...guess, fixes: found.map(({ message }) => message) } : guess;
}

/** For a rule that did not fire. Undefined if it only needed more time. */
function stuckInEngine({ stages, engine = 'Prometheus' }: AlertPath, rule: FollowedRule): Diagnosis | undefined {
  const { name, settings } = rule;
  const stuck = (cause: Cause, what: string, fix: string): Diagnosis =>
    explained(because(cause, what, fix), rule, 'firing');
  if (rule.unhealthy) {
    const fix = `Mend its expression. ${engine}'s page of rules shows the error while the fault is live.`;
    return stuck('unhealthy', `The rule ${name} is unhealthy: ${engine} could not evaluate it.`, fix);
  }
  if (rule.in_lookback) {
    return because(
      'lookback',
      `The series whose absence ${name} waits for stopped under the fault, but ${engine} goes on finding its last sample (the lookback, 5m unless set).`,
      'Use absent_over_time with a window of a few scrapes, or allow for the lookback in the SLAs and max_sample_age_seconds.',
    );
  }
  if (stages.bad_scrape === null && stages.pending === null) {
    if (rule.hides_data) {
      const fix = `Run its query in ${engine} over the time of the fault, since Smith cannot.`;
      return stuck('never_matched', `${name} had no alert, pending or firing, at the end of the fault.`, fix);
    }
    const fix =
      'Widen its expression to cover the state that this fault causes, and check its metric names and labels.';
    return stuck('never_matched', `The expression of ${name} never matched under the fault.`, fix);
  }
  const dueAt = (stages.pending ?? Infinity) + (pendingSeconds(settings) + 2 * settings.evaluation_s) * 1000;
  if (dueAt >= stages.restore) return undefined;
  return stuck(
    'did_not_hold',
    `${name} began to pend, but its alert did not last for long enough (for: ${written(settings.for_s)}).`,
    'Smooth the expression over a window, so that one good sample does not start the wait again.',
  );
}

/** For a rule that fired. Undefined if its alert arrived, or was not yet due. */
function lostOnTheWay(path: AlertPath, rule: FollowedRule, firedAt: number, deadline: number): Diagnosis | undefined {
  const { stages, awaited, sending, engine = 'Prometheus' } = path;
  const { name, settings } = rule;
  const dueAt = firedAt + (settings.group_wait_s ?? 0) * 1000;
  const isLongPast = (at: number): boolean => at + TRANSIT_SECONDS * 1000 < stages.restore;
  // What was due well inside the SLA and never came was not merely slow.
  const isOverdue = (at: number): boolean => isLongPast(at) || at + SHORTEST_TRANSIT_MS < deadline;
  if (awaited.includes('at_alertmanager') && stages.at_alertmanager === null && isOverdue(firedAt)) {
    const fix = `Check that ${engine} sends to this Alertmanager, and relabels nothing that is matched.`;
    const guess = because('not_received', `${name} fired in ${engine}, but Alertmanager never listed it.`, fix);
    return explained(guess, rule, 'delivery', ['no_alertmanager', 'send_failing', 'dropped_by_relabel']);
  }
  if (!awaited.includes('delivered') || stages.delivered !== null || !isOverdue(dueAt)) return undefined;
  if (settings.group_wait_s === null) {
    const fix = 'Check its route and receiver. With an alertmanager source in the list, Smith can say which it is.';
    return because('not_delivered', `${name} fired in ${engine}, and was not delivered.`, fix);
  }
  const failures = sending === 'failed' ? ' Alertmanager counted failed requests meanwhile.' : '';
  const undelivered = because(
    'not_delivered',
    `${name} was sent and not delivered.${failures}`,
    "Check the receiver's address, credentials and channel or service. Alertmanager's log has the receiver's answer.",
  );
  const nextNoticeBy = firedAt + (settings.group_interval_s ?? 0) * 1000;
  const mayBeHeld = rule.group_was_open && (sending === null || !isLongPast(nextNoticeBy));
  const wasNeverTried = sending === 'none' && isLongPast(dueAt);
  if (!mayBeHeld && !wasNeverTried) return undelivered;
  return joined([heldInGroup(rule), ...(sending === 'failed' ? [undelivered] : [])]);
}

/** When the alert reached the last stage that its sources show; null if it did not. */
function arrivalOf({ stages, awaited }: AlertPath): number | null {
  const times = [stages.firing, ...awaited.map((stage) => stages[stage])];
  return times.every((time) => time !== null) ? Math.max(...times) : null;
}

/** Undefined where the path was in time, or where the alert came from a rule that this server does not have. */
export function diagnose(path: AlertPath, slaSeconds: number): Diagnosis | undefined {
  const { rule, stages, awaited } = path;
  if (!rule)
    return path.missing?.was_listed || awaited.some((stage) => stages[stage] !== null) ? undefined : noRule(path);
  const deadline = stages.fault + slaSeconds * 1000;
  if (rule.differing_labels.length > 0) {
    const labels = rule.differing_labels.join(', ');
    const what = `${rule.name} raised an alert, but not with the value of ${labels} that this target matches.`;
    return because('labels_differ', what, `Correct ${labels} in the target's match, or in the rule.`);
  }
  if ((arrivalOf(path) ?? Infinity) <= deadline) return undefined;
  if (stages.firing === null) return stuckInEngine(path, rule) ?? tooSlow(path, rule, slaSeconds);

  const stopped = rule.blocked ? blocked(rule.name, rule.blocked) : lostOnTheWay(path, rule, stages.firing, deadline);
  if (!stopped) return tooSlow(path, rule, slaSeconds);
  const slow = stages.firing > deadline && tooSlow({ ...path, awaited: [] }, rule, slaSeconds);
  return slow ? joined([slow, stopped]) : stopped;
}

export const ALERT_MISSES = ['alert_late', 'alert_missing'];

/** `rows` are those of the verdict that it explains. Undefined unless an alert was missed, and its path shows why. */
export function diagnosisOf(record: RunRecord): (Diagnosis & { rows: string[] }) | undefined {
  const paths = pathsOf(record);
  if (paths.length === 0) return undefined;
  // A probe that reads the same series is as blind as the rule, and is then lost before the alert is missed.
  const rows = [...ALERT_MISSES, ...(paths.some(({ rule }) => rule?.in_lookback) ? ['oracle_lost'] : [])];
  if (!judge(record.timeline, record.rules).issues.some(({ kind }) => rows.includes(kind))) return undefined;
  const found = paths.flatMap((path) => diagnose(path, record.rules.alert_sla_seconds) ?? []);
  const loss = lossOf(record.timeline, record.rules);
  // A rule that an event never came to looks just like one that does not fit it.
  if (found.length === 0 || loss?.isBeforeIndex) return undefined;
  const { causes, what, fixes } = joined(found);
  const ofEvent = loss && (causes.includes('never_matched') ? loss.fixes : [...fixes, ...loss.fixes]);
  return { causes, what: what.map((said) => wordedFor(record.rules, said)), fixes: ofEvent ?? fixes, rows };
}
