// This module says which alerting rules have been seen to fire in time. A rule is proven only by a PASS in which that
// very rule, as it is written today, fired on that server.

import { DAY_MS, dayOf } from '../day.js';
import { groupBy } from '../group.js';
import type { AlertPath } from './path.js';

/** Worst first. */
export const RULE_STANDINGS = ['failed', 'stale', 'never', 'proven'] as const;
export type RuleStanding = (typeof RULE_STANDINGS)[number];

/** Most severe first. A severity that is none of these comes between the second and the third. */
const SEVERITIES = [/^(critical|crit|page|fatal|emergency|p[01]|sev[01])$/i, /^(error|high|major|p2|sev2)$/i];
const MILD = /^(info|informational|none|low|debug|notice|p[45]|sev[45])$/i;

export interface ListedRule {
  name: string;
  group: string;
  place: number;
  hash: string;
  severity: string | null;
}

export interface ListedServer {
  /** What screens call it, such as "the Prometheus of edge-proxy". */
  name: string;
  /** Every `server` by which a path can mean it. */
  keys: string[];
  /** Or why they could not be read, as a clause. */
  rules: ListedRule[] | string;
}

/** What one run showed of its alert. A run that shows nothing has no trial. */
export interface Trial {
  target: string;
  timestamp: string;
  outcome: 'passed' | 'missed';
  path: AlertPath | null;
}

/** The rule that a target's `match` names. */
export interface Aim {
  target: string;
  server: string;
  rule: string;
  severity: string | undefined;
}

export interface IgnoredRule {
  rule: string;
  group?: string;
  reason: string;
}

export interface CoverageInput {
  nowMs: number;
  servers: ListedServer[];
  /** Oldest first. */
  trials: Trial[];
  aims: Aim[];
  /** Of the enrolled targets. */
  retestDays: Map<string, number>;
  /** The day of each target's latest damaged record, which could be a FAIL. */
  damagedOn: Map<string, string>;
  ignore: IgnoredRule[];
}

export interface CoveredRule {
  name: string;
  group: string;
  severity: string | null;
  server: string;
  standing: RuleStanding;
  /** Those whose runs followed it, and those that name it and have yet to try a rule. */
  targets: string[];
  last_proven_at: string | null;
}

export interface Coverage {
  proven: number;
  total: number;
  /** Null if there is no rule, or a server could not be read. */
  percent: number | null;
  rules: CoveredRule[];
  ignored: { name: string; group: string; reason: string }[];
  unreadable: { server: string; reason: string }[];
}

const DEFAULT_RETEST_DAYS = 90;

const keyOf = ({ group, name }: Pick<ListedRule, 'group' | 'name'>): string => JSON.stringify([group, name]);

/** A trial belongs to the rule with its hash, and once that rule is edited, to the one in its place. */
function trialsByRule(rules: ListedRule[], keys: string[], trials: Trial[]): Map<ListedRule, Trial[]> {
  const namesakes = groupBy(rules, keyOf);
  const found = new Map<ListedRule, Trial[]>();
  const lastFollowed = new Map<string, ListedRule | undefined>();
  for (const trial of trials) {
    const followed = trial.path && keys.includes(trial.path.server) ? trial.path.rule : null;
    const alike = (followed && namesakes.get(keyOf(followed))) ?? [];
    const own =
      alike.find(({ hash, place }) => hash === followed?.hash && place === followed.place) ??
      alike.find(({ hash }) => hash === followed?.hash) ??
      alike.find(({ place }) => place === followed?.place);
    // A miss whose rule is not known for sure counts against the rule that its target last followed.
    const last = lastFollowed.get(trial.target);
    const isUnsure = !trial.path || (Boolean(followed?.doubt) && followed?.name === last?.name);
    const rule = trial.outcome === 'missed' && isUnsure ? last : own;
    lastFollowed.set(trial.target, rule);
    if (rule) (found.get(rule) ?? found.set(rule, []).get(rule))?.push(trial);
  }
  return found;
}

function standingOf(
  rule: ListedRule,
  trials: Trial[],
  input: CoverageInput,
): Pick<CoveredRule, 'standing' | 'last_proven_at'> {
  const { nowMs, retestDays, damagedOn } = input;
  const isProof = ({ outcome, path, timestamp }: Trial): boolean =>
    outcome === 'passed' && path?.rule?.doubt === null && Date.parse(timestamp) <= nowMs + DAY_MS;
  const stands = ({ target, timestamp, path }: Trial): boolean =>
    path?.rule?.hash === rule.hash &&
    nowMs - Date.parse(timestamp) <= (retestDays.get(target) ?? DEFAULT_RETEST_DAYS) * DAY_MS &&
    (damagedOn.get(target) ?? '') < dayOf(timestamp);

  const deciding = trials.filter((trial) => trial.outcome === 'missed' || isProof(trial));
  const proofs = deciding.filter(isProof);
  // One target's PASS does not answer another's miss, for as long as that one is enrolled.
  const latestOfEach = [...new Map(deciding.map((trial) => [trial.target, trial])).values()];
  const hasFailed = latestOfEach.some(
    (trial) => trial.outcome === 'missed' && (retestDays.has(trial.target) || trial === deciding.at(-1)),
  );
  const unfailed = proofs.some(stands) ? 'proven' : proofs.length > 0 ? 'stale' : 'never';
  return { standing: hasFailed ? 'failed' : unfailed, last_proven_at: proofs.at(-1)?.timestamp ?? null };
}

function rankOf({ standing, severity }: CoveredRule): number {
  const known = SEVERITIES.findIndex((pattern) => pattern.test(severity ?? ''));
  const bySeverity = known >= 0 ? known : SEVERITIES.length + Number(MILD.test(severity ?? ''));
  return Number(standing === 'proven') * 100 + bySeverity * 10 + RULE_STANDINGS.indexOf(standing);
}

export function coverageOf(input: CoverageInput): Coverage {
  const [rules, ignored, unreadable]: [CoveredRule[], Coverage['ignored'], Coverage['unreadable']] = [[], [], []];
  const ignoring = groupBy(input.ignore, ({ rule }) => rule);
  const tried = new Set(input.trials.map(({ target }) => target));
  const untried = groupBy(
    input.aims.filter(({ target }) => !tried.has(target)),
    ({ rule }) => rule,
  );
  for (const server of input.servers) {
    if (typeof server.rules === 'string') {
      unreadable.push({ server: server.name, reason: server.rules });
      continue;
    }
    const trialsOf = trialsByRule(server.rules, server.keys, input.trials);
    for (const rule of server.rules) {
      const { name, group, severity } = rule;
      const reason = ignoring.get(name)?.find((entry) => (entry.group ?? group) === group)?.reason;
      const trials = trialsOf.get(rule) ?? [];
      const aims = (untried.get(name) ?? []).filter(
        (aim) => server.keys.includes(aim.server) && (aim.severity ?? severity) === severity,
      );
      const targets = [...new Set([...trials, ...aims].map(({ target }) => target))].sort();
      if (reason) ignored.push({ name, group, reason });
      else rules.push({ name, group, severity, server: server.name, targets, ...standingOf(rule, trials, input) });
    }
  }
  const proven = rules.filter(({ standing }) => standing === 'proven').length;
  const isKnown = rules.length > 0 && unreadable.length === 0;
  const ranked = rules.map((rule) => ({ rule, rank: rankOf(rule) })).sort((a, b) => a.rank - b.rank);
  return {
    proven,
    total: rules.length,
    // Rounded down, so that one unproven rule in 5,000 does not read as 100%.
    percent: isKnown ? Math.floor((proven * 1000) / rules.length) / 10 : null,
    rules: ranked.map(({ rule }) => rule),
    ignored,
    unreadable,
  };
}
