// This module checks one target for `smith doctor`: its probes, alert sources, clocks, fault, files and timing.

import { setTimeout as sleep } from 'node:timers/promises';
import { repeatLimitMs } from '../claims/failover.js';
import type { Stop } from '../claims/timeline.js';
import { Inference } from '../compat/inferred-files.js';
import { drillProblem, sourcesAtRest } from '../drills/steps.js';
import { examineFault } from '../faults/actions.js';
import { actionProblems, actionsOf } from '../faults/program-check.js';
import { MAX_FILES, MAX_MEGABYTES, Survey } from '../faults/scripts/survey.js';
import type { Root } from '../platform/root.js';
import { FAULT_REMARKS } from '../shared/fault-remarks.js';
import type { SeenAlert } from '../shared/readings.js';
import type { Target, TargetSettings } from '../shared/target.js';
import { seconds } from '../shared/text.js';
import { isBarred } from '../sources/must-deny.js';
import { alertSourceWarnings, describeSkew, probeWarnings, readsMonitoring } from '../sources/open-sources.js';
import { type Baseline, type EarlierFault, objectionOf, openAlertIn, readBaselines } from '../sources/quiet.js';
import type { AlertSource, Context, DenialCheck, KnownSample, Probe, ProbeRole } from '../sources/source-kind.js';
import {
  AT_BASELINE,
  type Check,
  type CheckResult,
  checksOf,
  misconfigured,
  ok,
  remark,
  unreachable,
  warn,
} from './check.js';

const skewWarnings = ({ skewMs }: { skewMs?: number }): string[] =>
  skewMs
    ? [
        `Its clock is ${describeSkew(skewMs)}, so a run can misjudge what came after the inject or the restore. Set both clocks by NTP.`,
      ]
    : [];

const NONE_RECOGNISED =
  'It holds notices that match, and Smith knows none of them as an alert. If this is how your alerts look, add ' +
  "firing_when: 'words that only a firing message has' to the source.";

function noticeWarnings(notices: SeenAlert[]): string[] {
  const isForeign = notices.length > 0 && notices.every(({ state }) => state === 'unrecognised');
  return isForeign ? [NONE_RECOGNISED] : [];
}

/** An objection is worded for a run's record. Of an alert that is open now, less needs saying. */
function inPresent({ reason, detail }: Stop, { source, reading }: Baseline): string | undefined {
  const isOpenNow = reason === 'alert_already_firing' && source.shows === 'states' && reading.status === 'read';
  const open = isOpenNow ? openAlertIn(reading.alerts) : undefined;
  return open ? `A matching alert is ${open.state} now.` : detail;
}

/** The outcomes of each source, in the order of `sources`. */
export async function checkAlertSources(
  sources: AlertSource[],
  { target, home }: { target: Target; home: string },
  earlier: () => EarlierFault[],
): Promise<CheckResult[][]> {
  const faults = sources.some(({ shows }) => shows === 'notices') ? earlier() : [];
  const baselines = await readBaselines(sources);
  const check = async (baseline: Baseline, index: number): Promise<CheckResult[]> => {
    const { source, reading } = baseline;
    if (reading.status === 'unknown') return [unreachable(`The source ${reading.detail}.`)];
    const objection = objectionOf(baseline, baselines, faults);
    const warnings = [
      ...skewWarnings(reading),
      ...(source.shows === 'notices' ? noticeWarnings(reading.alerts) : []),
      ...(await alertSourceWarnings(target, index, home)),
    ];
    const now = objection ? warn(`${inPresent(objection, baseline)} ${AT_BASELINE}`) : ok('No matching alert is open.');
    return [now, ...warnings.map(remark)];
  };
  return Promise.all(baselines.map(check));
}

const LONGEST_WATCH_MS = 15_000;
const QUICKEST_READ_MS = 200;

/** How far apart a monitor's samples may come before a run can prove nothing with them, and what follows. */
function limitFor(role: ProbeRole, target: TargetSettings): { ms: number; advice: string } {
  if (role === 'probe') {
    const sla = seconds(target.detect_sla_seconds);
    return {
      ms: target.detect_sla_seconds * 1000,
      advice: `so it can miss the detection SLA of ${sla}. Sample more often, or raise detect_sla_seconds.`,
    };
  }
  const ms = repeatLimitMs(target);
  const loss = target.expects_failover ? 'a run cannot prove failover' : 'the failsafe is blind, which ends a run';
  return {
    ms,
    advice: `and over ${seconds(ms / 1000)} ${loss}. Sample more often, or use a direct check.`,
  };
}

/** Watches for the monitor's next sample. If none comes, the age of the last is the least that the spacing can be. */
async function spacingMs(
  probe: Probe,
  { sampledAt: firstAt, skewMs = 0 }: KnownSample,
  limitMs: number,
): Promise<number> {
  const startedAt = Date.now();
  for (;;) {
    const watchedMs = Date.now() - startedAt;
    await sleep(Math.max(QUICKEST_READ_MS, watchedMs / 4));
    const ageMs = Date.now() + skewMs - firstAt;
    const sample = await probe.read();
    if (sample.status !== 'unknown' && sample.sampledAt > firstAt) return sample.sampledAt - firstAt;
    if (ageMs > limitMs || watchedMs > LONGEST_WATCH_MS) return ageMs;
  }
}

async function spacingWarnings(
  role: ProbeRole,
  probe: Probe,
  first: KnownSample,
  target: TargetSettings,
): Promise<string[]> {
  const { ms, advice } = limitFor(role, target);
  const spacing = await spacingMs(probe, first, ms);
  return spacing > ms ? [`Its samples come ${seconds(spacing / 1000)} or more apart, ${advice}`] : [];
}

/** Settings that are valid, and still work against each other. */
function settingWarnings(target: TargetSettings): string[] {
  const poll = target.poll_interval_seconds;
  const sla = Math.min(target.detect_sla_seconds || Infinity, target.alert_sla_seconds);
  const confirming = poll * (target.baseline_samples - 1);
  const warnings = [
    poll >= sla &&
      `A poll every ${seconds(poll)} is too coarse to time an SLA of ${seconds(sla)}. Lower poll_interval_seconds.`,
    confirming >= target.restore_timeout_seconds &&
      `Confirming recovery takes ${seconds(confirming)} of samples, which restore_timeout_seconds does not allow.`,
    target.failover_tolerance_seconds >= target.max_duration_seconds &&
      'The failsafe can never trip, since failover_tolerance_seconds is no less than max_duration_seconds.',
  ];
  return warnings.filter((warning) => warning !== false);
}

async function checkProbe(role: ProbeRole, probe: Probe | undefined, context: Context): Promise<CheckResult[]> {
  if (!probe) return [];
  const { target } = context;
  const sample = await probe.read();
  if (sample.status === 'unknown') return [unreachable(`The source ${sample.detail}.`), ...probe.caveats.map(warn)];
  const [spacing, warnings] = await Promise.all([
    readsMonitoring(target[role]) ? spacingWarnings(role, probe, sample, target) : [],
    probeWarnings(role, context),
  ]);
  const why = sample.why ? `: it ${sample.why}` : '';
  return [
    sample.status === 'up' ? ok('It is up.') : warn(`It is ${sample.status}${why}. ${AT_BASELINE}`),
    ...[...skewWarnings(sample), ...spacing, ...probe.caveats, ...warnings].map(warn),
  ];
}

async function checkDenial(check: DenialCheck): Promise<CheckResult[]> {
  const denial = await check.readBaseline();
  if (denial.status === 'unknown') return [unreachable(`The check ${denial.detail}. ${AT_BASELINE}`)];
  if (denial.status === 'through')
    return [warn(`It gets through with no fault at all (${denial.answer}). ${AT_BASELINE}`)];
  const caution = isBarred(denial.reference?.how)
    ? ' A wrong host or port would look the same, so be sure of both.'
    : '';
  return [ok(`It is denied (${denial.answer}).${caution}`)];
}

function checkActions(target: Target, home: string): CheckResult[] {
  const actions = actionsOf(target);
  const problems = actionProblems(target, home);
  return problems.length > 0
    ? problems.map(misconfigured)
    : [ok(`${actions.map(({ name }) => name).join(', ')} can be run.`)];
}

async function checkDrill(target: Target, home: string): Promise<CheckResult[]> {
  const problem = await drillProblem(target, home);
  return [problem ? misconfigured(problem) : ok('It can be sent.')];
}

/** Reads every source of a target, and runs none of its actions. */
export async function checkTarget(target: Target, home: string, earlier = (): EarlierFault[] => []): Promise<Check[]> {
  const { probe, service, mustDeny, alerts } = sourcesAtRest(target, home);
  const alertOutcomes = checkAlertSources(alerts, { target, home }, earlier);
  const parts: (readonly [name: string, outcomes: CheckResult[] | Promise<CheckResult[]>])[] = [
    target.drill ? ['drill', checkDrill(target, home)] : ['actions', checkActions(target, home)],
    ['probe', checkProbe('probe', probe, { target, home })],
    ['service_probe', checkProbe('service_probe', service, { target, home })],
    ...mustDeny.map((check, index) => {
      const isNamed = check.name !== target.must_deny?.[index]?.type;
      return [isNamed ? `must_deny: ${check.name}` : 'must_deny', checkDenial(check)] as const;
    }),
    ...alerts.map(({ name }, index) => [`alerts: ${name}`, alertOutcomes.then((each) => each[index] ?? [])] as const),
    ['timing', settingWarnings(target).map(warn)],
  ];
  return (await Promise.all(parts.map(async ([name, outcomes]) => checksOf(target.id, name, await outcomes)))).flat();
}

export async function checkFault({ fault, inject, fault_expiry }: Target, home: string): Promise<CheckResult[]> {
  if (!fault) return [];
  const { problem, remarks } = await examineFault(fault, home);
  return [
    problem ? misconfigured(problem) : ok(`${inject.name} can be injected and undone. It expires ${fault_expiry}.`),
    ...remarks.map((word) => warn(FAULT_REMARKS[word])),
  ];
}

// A warning about pinned files names none of them, since a command line is never shown.
export function pinningWarnings(target: Target, root: Root): string[] {
  const [first] = target.files ? [] : new Inference(new Survey(root)).selectionOf(target).leftOut;
  if (!first) return [];
  const [action] = first.namedBy;
  const limit = `the pinned copy, which holds ${MAX_FILES} files and ${MAX_MEGABYTES} MB`;
  const risk = 'so a checkout during a run could break the restore';
  return [
    action
      ? `A file that the action ${action.name} names does not fit in ${limit}, ${risk}. Keep it outside the work tree.`
      : `Some ${first.isCode ? 'scripts' : 'data files'} beside the actions' files do not fit in ${limit}, ${risk}. List what the actions need under files.`,
  ];
}
