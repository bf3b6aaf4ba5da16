// This module says whether one alerting rule can fire: it runs the checks, and weighs what they find. A flaw in a part
// breaks the rule only if the rule needs that part.

import { Unreadable } from '../../platform/http/failure.js';
import { evaluationFails, labelsCollide, noData, paused, recordingRuleFails } from '../checks/evaluation.js';
import { choicesIn, templateFails, templateInvalid, valueInLabel } from '../checks/go-templates.js';
import { bucketsDropped, sidesNeverJoin } from '../checks/joins.js';
import { type Finding, metricName, type PartCheck, type RuleCheck } from '../checks/rule-check.js';
import {
  exporterDown,
  metricGone,
  noSeriesYet,
  noSuchLabel,
  noSuchMetric,
  noSuchTarget,
  noSuchValue,
  recordingRuleRemoved,
} from '../checks/selectors.js';
import { alwaysHolds, boolAlwaysFires, thresholdOutOfRange } from '../checks/thresholds.js';
import { firstEventMissed, samplesTooRare, windowTooShort } from '../checks/windows.js';
import type { Labels, Rule } from '../engines/engine.js';
import { alertsOf, type Candidates, readCandidates } from './alerts.js';
import { isFilter, isVector, type Part, partsIn } from './expression.js';
import type { Basis, Problem } from './result.js';
import { neededArgs, type SeriesLookup } from './series-lookup.js';

export const PART_CHECKS: PartCheck[] = [
  noSuchMetric,
  noSuchTarget,
  noSeriesYet,
  noSuchLabel,
  noSuchValue,
  metricGone,
  exporterDown,
  recordingRuleRemoved,
  recordingRuleFails,
  sidesNeverJoin,
  bucketsDropped,
  windowTooShort,
  samplesTooRare,
  thresholdOutOfRange,
];

export const RULE_CHECKS: RuleCheck[] = [
  evaluationFails,
  paused,
  noData,
  labelsCollide,
  firstEventMissed,
  boolAlwaysFires,
  valueInLabel,
  templateInvalid,
  templateFails,
];

/** The problems that are no check's, for a rule that Smith cannot evaluate. */
export const UNKNOWNS = {
  no_query_api:
    'This engine does not let Smith run the expression. For a ruler, scan the address that answers its queries; otherwise prove the rule with a run.',
  not_promql: 'The expression is not PromQL, so Smith cannot take it apart. Prove the rule with a run.',
  query_failed: 'Scan again when the server is well, or run the expression by hand.',
  no_series: 'The expression has no series to test now, and Smith found no cause. Run its parts by hand.',
} as const;

export const FIRING_CODES: string[] = [
  ...[...PART_CHECKS, ...RULE_CHECKS].map(({ code }) => code),
  ...Object.keys(UNKNOWNS),
];

export interface FiringScope {
  /** Undefined if the engine's data cannot be asked. */
  lookup: SeriesLookup | undefined;
  ownLabels: Labels;
  /** The labels that decide where an alert goes. All are read if this is absent. */
  wantedLabels?: string[];
}

export interface FiringResult {
  problems: Problem[];
  basis: Basis;
  alwaysFires: boolean;
}

type Found = Finding & { code: string; part?: Part };

const unknown = (code: keyof typeof UNKNOWNS, cause = ''): Found => ({
  code,
  weight: 'unknown',
  message: cause + UNKNOWNS[code],
});

function isEmpty(part: Part, empty: Set<Part | undefined>, lookup: SeriesLookup): boolean {
  if (empty.has(part)) return true;
  const isAny = part.kind !== 'selector' && !(part.kind === 'binary' && part.operator === 'or');
  const inner = [...neededArgs(part).filter(isVector), ...lookup.sourcesOf(part)];
  const each = (next: Part): boolean => isEmpty(next, empty, lookup);
  return isAny ? inner.some(each) : inner.length > 0 && inner.every(each);
}

/** Whether it reads nothing that can go away, and no test of it can fail. */
async function alwaysFires(tree: Part, lookup: SeriesLookup): Promise<boolean> {
  for (const part of partsIn(tree)) {
    if (part.kind === 'selector' && part.metric !== 'up') return false;
    if (neededArgs(part).length < ('args' in part ? part.args.length : 0)) return false;
    if (isFilter(part) && !(await alwaysHolds(part, lookup))) return false;
  }
  return lookup.gives(tree);
}

async function scrapeTimesOf(
  parts: Part[],
  lookup: SeriesLookup,
): Promise<Pick<Basis, 'scrapeSeconds' | 'scrapeTimeoutSeconds'>> {
  const jobs = [];
  for (const part of parts)
    if (part.kind === 'selector' && part.recorders.length === 0) jobs.push(...(await lookup.jobsOf(part)));
  const [slowest] = jobs.sort((a, b) => b.intervalSeconds - a.intervalSeconds || b.timeoutSeconds - a.timeoutSeconds);
  return { scrapeSeconds: slowest?.intervalSeconds ?? null, scrapeTimeoutSeconds: slowest?.timeoutSeconds ?? null };
}

function problemsFrom(found: Found[], rule: Rule, isBroken: boolean): Problem[] {
  // An alert that fires now outranks whatever Smith reasoned, or could not tell.
  const isFiring = rule.error === null && !rule.isPaused && rule.alerts.some((alert) => alert.isFiring);
  const problems = found.map(({ code, message, weight, part }): Problem => {
    const holder = part?.rule ?? rule;
    const isSure = (isBroken || !part) && !isFiring;
    return {
      code,
      message: holder === rule ? message : `In the recording rule ${metricName(holder.name)}: ${message}`,
      stage: 'firing',
      weight: weight === 'broken' && !isSure ? 'doubtful' : weight === 'unknown' && isFiring ? 'note' : weight,
      ...(holder.at ?? rule.at),
    };
  });
  return [...new Map(problems.map((problem) => [problem.message, problem])).values()];
}

export async function judgeFiring(rule: Rule, { lookup, ownLabels, wantedLabels }: FiringScope): Promise<FiringResult> {
  const found: Found[] = [];
  /** A question that fails spoils only the step that asked it. */
  async function attempt<T>(step: () => T | Promise<T>): Promise<T | undefined> {
    try {
      return await step();
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      found.push(unknown('query_failed', `The server ${error.message}. `));
      return undefined;
    }
  }

  const tree = lookup?.treeOf(rule);
  const parts = lookup && tree ? lookup.partsBehind(tree) : [];
  let candidates: Candidates | undefined;
  if (lookup && tree) {
    candidates = await attempt(() => readCandidates(tree, lookup, wantedLabels));
    for (const part of lookup.partsBehind(tree, neededArgs))
      for (const { code, find } of PART_CHECKS) {
        const finding = await attempt(() => find(part, lookup));
        if (finding) found.push({ ...finding, code, part });
      }
  } else found.push(unknown(lookup ? 'not_promql' : 'no_query_api'));
  const isExplained = found.length > 0;
  for (const { code, find } of RULE_CHECKS) {
    const finding = await attempt(() => find({ rule, lookup, tree, candidates }));
    if (finding) found.push({ ...finding, code });
  }
  if (!isExplained && candidates?.series.length === 0) found.push(unknown('no_series'));

  const empty = new Set(found.filter(({ weight }) => weight === 'broken').map(({ part }) => part));
  const isBroken = Boolean(lookup && tree && isEmpty(tree, empty, lookup));
  const times = lookup && (await attempt(() => scrapeTimesOf(parts, lookup)));
  const isSteady = Object.values(rule.labels).every((text) => choicesIn(text).length === 1);
  const isAlways = lookup && tree && isSteady && (await attempt(() => alwaysFires(tree, lookup)));
  return {
    problems: problemsFrom(found, rule, isBroken),
    alwaysFires: isAlways ?? false,
    basis: {
      rule,
      recordingRules: [...new Set(parts.flatMap((part) => (part.kind === 'selector' ? part.recorders : [])))],
      scrapeSeconds: times?.scrapeSeconds ?? null,
      scrapeTimeoutSeconds: times?.scrapeTimeoutSeconds ?? null,
      alerts: alertsOf(rule, ownLabels, tree, candidates),
    },
  };
}
