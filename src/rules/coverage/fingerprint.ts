// This module takes a rule's fingerprint from a scan, and says what has changed since a proof was given with one.

import type { Fingerprint } from '../../evidence/fingerprint-schema.js';
import { sha256 } from '../../platform/digest.js';
import { seconds } from '../../shared/text.js';
import type { Onward, Way } from '../delivery/deliver.js';
import type { RuleSource } from '../engines/engine.js';
import type { Problem, ScannedRule } from '../scan/result.js';
import type { Scan } from '../scan/scan.js';
import { addressOf } from '../servers.js';

const hashOf = (value: unknown): string => sha256(JSON.stringify(value)).slice(0, 16);

/** Credentials and a query are left out, since they may be secret and may be rotated. */
function placeOf(source: RuleSource): string {
  const address = addressOf(source) ?? '';
  if (!URL.canParse(address)) return '';
  const { origin, pathname } = new URL(address);
  return origin + pathname.replace(/\/+$/, '');
}

/** All the rules of a server share one. */
const routingHashes = new WeakMap<Onward, string>();

function routingOf(onward: Onward | undefined): string | null {
  if (!onward?.configuration) return null;
  const { configuration, sending } = onward;
  const routes = (): unknown => configuration.forks.map(({ way, path, continues }) => [way.hash, path, continues]);
  const hash = routingHashes.get(onward) ?? hashOf([routes(), sending.externalLabels, sending.relabelling]);
  routingHashes.set(onward, hash);
  return hash;
}

const isDoubt = ({ weight }: Problem): boolean => weight === 'broken' || weight === 'doubtful';

/** `rule` is one of the scan's, and `source` is the server that evaluates it. */
export function fingerprintOf({ basis }: Scan, rule: ScannedRule, source: RuleSource): Fingerprint {
  const { recordingRules = [], scrapeSeconds = null, ways = [], onward } = basis.get(rule) ?? {};
  return {
    address: hashOf(placeOf(source)),
    recording_rules: hashOf(recordingRules.map(({ hash }) => hash).sort()),
    scrape_s: scrapeSeconds,
    routing: routingOf(onward),
    ways: ways.map(({ hash, receiver }) => ({ hash, receiver })),
    problems: [...new Set(rule.problems.filter(isDoubt).map(({ code }) => code))].sort(),
  };
}

export interface RuleToday {
  scanned: ScannedRule;
  place: number;
  hash: string;
  ways: Way[];
  fingerprint: Fingerprint;
}

/** Why a proof no longer shows that the rule fires, and that its alert arrives. Undefined where it still does. */
export interface Lapses {
  firing: string | undefined;
  delivery: string | undefined;
}

/** As doubts, these hold for some hours or for some of a rule's alerts, and end by themselves. */
const PASSING = ['muted', 'silenced'];

/** `known` are the codes that were there at the proof. With none recorded, only what is broken counts. */
function newProblem({ problems }: ScannedRule, stage: Problem['stage'], known?: string[]): string | undefined {
  const own = problems.filter((problem) => problem.stage === stage);
  const isNew = (problem: Problem): boolean =>
    known !== undefined &&
    (isDoubt(problem) || problem.code === 'query_failed') &&
    ![...known, ...PASSING].includes(problem.code);
  return (own.find(({ weight }) => weight === 'broken') ?? own.find(isNew))?.message;
}

function firingChange(then: Fingerprint, now: Fingerprint): string | undefined {
  if (then.recording_rules !== now.recording_rules) return 'A recording rule that it reads has changed.';
  // A server that has just started lists no target yet. A job that is gone is a problem of the scan's.
  if (then.scrape_s === null || now.scrape_s === null || then.scrape_s === now.scrape_s) return undefined;
  return `Its scrape interval went from ${seconds(then.scrape_s)} to ${seconds(now.scrape_s)}.`;
}

const receiversIn = ({ ways }: Fingerprint): string =>
  [...new Set(ways.map(({ receiver }) => `"${receiver}"`))].sort().join(' and ') || 'nobody';

export const UNREAD_ROUTES = 'Its routes cannot be read now, so they may have changed.';

function wayChange(then: Fingerprint, { fingerprint: now, ways }: RuleToday): string | undefined {
  if (then.routing === null) return undefined;
  if (now.routing === null) return UNREAD_ROUTES;
  const lacks = (some: Fingerprint, all: Fingerprint): boolean =>
    all.ways.some(({ hash }) => !some.ways.some((way) => way.hash === hash));
  // Under the same routes, a new way is a new target's, and an uncertain one is for want of a series.
  const hasChanged =
    then.routing === now.routing
      ? lacks(now, then) && ways.every(({ isCertain }) => isCertain)
      : lacks(now, then) || lacks(then, now);
  if (!hasChanged) return undefined;
  const [before, after] = [receiversIn(then), receiversIn(now)];
  return before === after ? `Its route to ${after} has changed.` : `It went to ${before}, and now goes to ${after}.`;
}

/** A proof of 0.2.0 has no fingerprint, and holds while the rule is unchanged and not broken. */
export function lapsesOf(proof: { hash: string; fingerprint?: Fingerprint }, today: RuleToday): Lapses {
  const { scanned, hash, fingerprint: now } = today;
  const then = proof.fingerprint;
  const ofBoth =
    then && then.address !== now.address
      ? 'Its PASS was on a server at another address.'
      : proof.hash === hash
        ? undefined
        : 'The rule or its evaluation interval has been edited.';
  return {
    firing: ofBoth ?? (then && firingChange(then, now)) ?? newProblem(scanned, 'firing', then?.problems),
    delivery: ofBoth ?? newProblem(scanned, 'delivery', then?.problems) ?? (then && wayChange(then, today)),
  };
}
