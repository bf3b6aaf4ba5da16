// This module works out the report's view by control: what evidence each of its targets gives for it.

import { verdictText } from '../claims/summary.js';
import type { StoredRecord } from '../evidence/record.js';
import { isProof, showsGap, type Standing, STANDINGS } from '../evidence/standing.js';
import type { ReportedFinding } from '../findings/finding-status.js';
import { groupBy } from '../shared/group.js';
import { controlsOf } from '../shared/target.js';
import { dayOf } from '../shared/text.js';

export interface Judgement {
  standing: Standing;
  /** It stands as `blind`, though all that is wrong is that a signal was late. */
  late: boolean;
  why: string;
}

/** One target's evidence for one control. */
export interface ControlTarget extends Judgement {
  id: string;
  env: string;
  drill: string | null;
  /** Its hypothesis. */
  shows: string;
  /** It may be from before the period. Of a damaged record, only the file's name is believed. */
  latest: { result: string | null; day: string; run_id: string | null; record: string; verifies: boolean } | null;
  /** Those of the period. A PASS whose recovery is not confirmed counts under `fail`. */
  runs: { pass: number; fail: number; aborted: number; damaged: number };
  /** Their ids. */
  open_findings: string[];
}

export interface ReportedControl {
  name: string;
  /** Worst first. */
  targets: ControlTarget[];
}

/** All that is known of one target at the end of the period. */
export interface TargetHistory {
  id: string;
  /** The controls that its entry names. Undefined without a valid entry. */
  named: string[] | undefined;
  isInvalid: boolean;
  about: { env: string; hypothesis: string; drill?: string };
  /** Oldest first, as is `damaged`. */
  runs: { path: string; record: StoredRecord }[];
  damaged: { path: string; day: string }[];
  openFindings: ReportedFinding[];
  /** Where it would stand with only these records. */
  judge(records: StoredRecord[]): Judgement;
}

export interface Scope {
  inPeriod(time: string): boolean;
  isLogWhole: boolean;
}

type Runs = TargetHistory['runs'];

export const controlsNamedBy = (record: StoredRecord): string[] => ('rules' in record ? controlsOf(record.rules) : []);

/** Only a run that names a control is evidence for it, but any later run of the target can speak against it. */
function judgementFor(control: string, history: TargetHistory, own: Runs, { isLogWhole }: Scope): Judgement {
  const as = (standing: Standing, why: string): Judgement => ({ standing, late: false, why });
  if (history.named?.includes(control) === false) return as('not_enrolled', 'It no longer names this control.');
  const [byAll, byOwn] = [history.runs, own].map((runs) => history.judge(runs.map(({ record }) => record))) as [
    Judgement,
    Judgement,
  ];
  if (byAll.standing === 'blind' && byOwn.standing !== 'blind')
    return { ...byAll, why: `A run that does not name this control found a gap. ${byAll.why}` };
  if (byOwn.standing === 'never_tested' && history.runs.length > 0)
    return as('never_tested', 'None of its records names this control. Its next run will.');
  if (byOwn.standing !== 'proven') return byOwn;
  if (byAll.standing !== 'proven') return byAll;
  const passAt = history.runs.findLastIndex(
    ({ record }) => isProof(record) && controlsNamedBy(record).includes(control),
  );
  if (history.runs.slice(passAt).some(({ record }) => showsGap(record)))
    return as('stale', 'A run found a gap after its last PASS that names this control. Run it again.');
  return isLogWhole ? byOwn : as('inconclusive', 'The audit log is damaged, so a later run could be missing.');
}

function latestOf(own: Runs, { damaged }: TargetHistory, { isLogWhole }: Scope): ControlTarget['latest'] {
  const [sound, broken] = [own.at(-1), damaged.at(-1)];
  if (broken && (!sound || broken.day >= dayOf(sound.record.timestamp)))
    return { result: null, day: broken.day, run_id: null, record: broken.path, verifies: false };
  if (!sound) return null;
  const { path, record } = sound;
  const day = dayOf(record.timestamp);
  return { result: verdictText(record), day, run_id: record.run_id ?? null, record: path, verifies: isLogWhole };
}

function evidenceFor(control: string, history: TargetHistory, scope: Scope): ControlTarget {
  const { id, named, about, runs, damaged, openFindings } = history;
  const own = runs.filter(({ record }) => controlsNamedBy(record).includes(control));
  const counted = own.map(({ record }) => record).filter(({ timestamp }) => scope.inPeriod(timestamp));
  const pass = counted.filter(isProof).length;
  const aborted = counted.filter(({ verdict }) => verdict === 'ABORTED').length;
  const paths = new Set<string | null>(own.map(({ path }) => path));
  const bears = (finding: ReportedFinding): boolean =>
    named?.includes(control) || [finding, ...finding.repeats].some(({ record }) => paths.has(record));
  const isDayInPeriod = ({ day }: { day: string }): boolean =>
    scope.inPeriod(day) || scope.inPeriod(`${day}T23:59:59Z`);
  return {
    id,
    ...judgementFor(control, history, own, scope),
    env: about.env,
    drill: about.drill ?? null,
    shows: (named?.includes(control) ? about : (own.at(-1)?.record ?? about)).hypothesis,
    latest: latestOf(own, history, scope),
    runs: { pass, fail: counted.length - pass - aborted, aborted, damaged: damaged.filter(isDayInPeriod).length },
    open_findings: openFindings.filter(bears).map((finding) => finding.id),
  };
}

export const runCount = ({ runs }: ControlTarget): number => runs.pass + runs.fail + runs.aborted + runs.damaged;

/** A target that has left a control stays under it while it has a run in the period, or an open finding. */
export function controlsFrom(histories: TargetHistory[], scope: Scope): ReportedControl[] {
  const rows = histories.flatMap((history) => {
    const { named = [], runs, isInvalid } = history;
    return [...new Set([...named, ...runs.flatMap(({ record }) => controlsNamedBy(record))])]
      .map((name) => ({ name, target: evidenceFor(name, history, scope) }))
      .filter(
        ({ name, target }) => named.includes(name) || isInvalid || runCount(target) > 0 || target.open_findings[0],
      );
  });
  // A target that has left comes before the proven ones, so that a shortened list ends with what holds.
  const rank = ({ standing }: ControlTarget): number =>
    standing === 'proven' ? STANDINGS.length : STANDINGS.indexOf(standing);
  const { compare } = new Intl.Collator('en', { numeric: true });
  return [...groupBy(rows, ({ name }) => name)]
    .map(([name, own]) => ({ name, targets: own.map(({ target }) => target).sort((a, b) => rank(a) - rank(b)) }))
    .sort((a, b) => compare(a.name, b.name));
}
