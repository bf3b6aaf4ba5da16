// This module holds the quota's rules for ending a clone.
import type { CloneSummary, TeardownReason } from './clone.js';
import type { QuotaRequest } from './quota-commands.js';
import {
  capOf,
  type Clone,
  inScope,
  matchOf,
  newsFor,
  NO_GLOBAL_SCOPE,
  type Policy,
  type QuotaState,
  refuseRequest,
  type QuotaReply,
  staying,
  cloneSummaryOf,
  type QuotaTurn,
} from './quota-state.js';
import { covers, scopeKind, type Scope } from './scope.js';

/** A run frees its slot a moment before its closing event arrives, and its clones must still get that event. */
const CLOSING_EVENT_GRACE_MS = 10_000;
const SWEEP_MS = 10_000;
const SOONEST_SWEEP_MS = 200;

/** Tells clones to leave. Each keeps its slot, and gets its audit line, when it has gone. */
export function dismiss(turn: QuotaTurn, clones: Clone[], reason: TeardownReason, by = 'smith'): CloneSummary[] {
  for (const clone of staying(clones)) {
    clone.leaving = { reason, by, at: turn.facts.now };
    newsFor(turn, clone).leave = reason;
  }
  return clones.map(cloneSummaryOf);
}

/** Frees the slots of clones that have closed, whether they were told to or not. */
export function releaseEnded({ state, facts, audit }: QuotaTurn): void {
  for (const { id, scope, role, leaving } of state.clones.filter((clone) => facts.ended.includes(clone.id))) {
    const { reason = 'lost', by = 'smith' } = leaving ?? {};
    audit.push({ event: 'clone_teardown', clone: id, scope, role, reason, by });
  }
  state.clones = state.clones.filter((clone) => !facts.ended.includes(clone.id));
}

function evictOldest(turn: QuotaTurn, clones: Clone[], cap: number, by?: string): CloneSummary[] {
  const remaining = staying(clones);
  return dismiss(turn, remaining.slice(0, Math.max(remaining.length - cap, 0)), 'cap_lowered', by);
}

export function evictOverCap(turn: QuotaTurn, scope: Scope, by?: string): CloneSummary[] {
  return evictOldest(turn, inScope(turn.state.clones, scope), capOf(turn, scope), by);
}

function reasonToReap({ facts }: QuotaTurn, clone: Clone): TeardownReason | undefined {
  if (facts.killSwitch) return 'kill_switch';
  if (facts.vacant.includes(clone.scope)) return 'no_targets';
  if (facts.now - (clone.runMissedAt ?? facts.now) > CLOSING_EVENT_GRACE_MS) return 'run_ended';
  return facts.now - clone.activeAt > facts.policy.idle_seconds * 1000 ? 'idle' : undefined;
}

/** Ends the clones that are idle, over a cap or out of work. No message tells the quota of those. */
export function sweep(turn: QuotaTurn): void {
  const { now, liveRun, policy } = turn.facts;
  for (const clone of staying(turn.state.clones)) {
    // A run that waits an hour for its approval sends no events, and its scopes are not idle.
    if (liveRun && covers(clone.scope, liveRun)) {
      clone.activeAt = now;
      delete clone.runMissedAt;
    } else if (scopeKind(clone.scope) === 'workflow') {
      clone.runMissedAt ??= now;
    }
    const reason = reasonToReap(turn, clone);
    if (reason) dismiss(turn, [clone], reason);
  }
  for (const { scope } of turn.state.clones) evictOverCap(turn, scope);
  evictOldest(turn, turn.state.clones, policy.global_ceiling);
}

/** How long the quota may sleep if no message comes. With no clones, that is for ever. */
export function nextSweepInMs(state: QuotaState, policy: Policy, now: number): number | undefined {
  if (state.clones.length === 0) return undefined;
  // A leaving clone is looked for soon, and then less and less often.
  const waits = state.clones.map(({ leaving, activeAt }) =>
    leaving ? now - leaving.at : activeAt + policy.idle_seconds * 1000 + 1 - now,
  );
  return Math.max(Math.min(SWEEP_MS, ...waits), SOONEST_SWEEP_MS);
}

export function tearDownClone(
  turn: QuotaTurn,
  asked: Extract<QuotaRequest, { request: 'teardown_clone' }>,
): QuotaReply {
  const clones = turn.state.clones.filter((clone) => clone.id === asked.clone);
  if (clones.length === 0)
    return refuseRequest(turn, asked, `There is no clone ${asked.clone}. "smith clones" lists them.`);
  return { outcome: 'torn_down', clones: dismiss(turn, clones, 'manual', asked.by) };
}

export function tearDownScope(
  turn: QuotaTurn,
  asked: Extract<QuotaRequest, { request: 'teardown_scope' }>,
): QuotaReply {
  if (asked.scope === 'global') return refuseRequest(turn, asked, NO_GLOBAL_SCOPE);
  const { clones } = turn.state;
  // A scope that has clones can be torn down even when the registry no longer knows it, or cannot be read.
  const match = inScope(clones, asked.scope).length > 0 ? { scope: asked.scope } : matchOf(turn, asked.scope);
  if ('problem' in match) return refuseRequest(turn, asked, match.problem);
  return { outcome: 'torn_down', clones: dismiss(turn, inScope(clones, match.scope), 'manual', asked.by) };
}
