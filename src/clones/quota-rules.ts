// This module holds the quota's rules for starting a clone, for ending one, and for changing a scope's cap.

import { iso, plural } from '../shared/text.js';
import type { CapAnswer, QuotaRequest } from './quota-messages.js';
import {
  capOf,
  type CapRequest,
  type Clone,
  cloneSummaryOf,
  inScope,
  matchOf,
  newsFor,
  NO_GLOBAL_SCOPE,
  type Policy,
  type QuotaReply,
  type QuotaState,
  type QuotaTurn,
  refuseRequest,
  staying,
  type TriggeredSpawn,
} from './quota-state.js';
import {
  type Charter,
  type CloneSummary,
  covers,
  needsRiskClass,
  type Scope,
  scopeKind,
  type TeardownReason,
  type Trigger,
} from './roles.js';

const POLICY_CHANGED =
  'The replication policy in config.yaml is unreadable, or is not the one that the worker started with. ' +
  'Put it back, or restart the workers to adopt it.';

/** Why one more clone does not fit beside `clones`. */
function lackOfRoom(turn: QuotaTurn, scope: Scope, clones: Clone[]): string | undefined {
  const cap = capOf(turn, scope);
  const ceiling = turn.facts.policy.global_ceiling;
  if (inScope(clones, scope).length >= cap) {
    return `${scope} is at its cap of ${plural(cap, 'clone')}. Tear one down, or ask for a higher cap with --cap.`;
  }
  return clones.length >= ceiling
    ? `The ceiling of ${plural(ceiling, 'clone')} in all is reached. Tear one down.`
    : undefined;
}

/** Every clone is started here, so no path can pass over the policy or a cap. */
function admit(
  turn: QuotaTurn,
  { scope, role }: Charter,
  origin: { trigger: Trigger; by: string; run_id?: string },
): QuotaReply {
  const asked = { request: 'spawn', scope, role, by: origin.by };
  if (turn.facts.policyChanged) return refuseRequest(turn, asked, POLICY_CHANGED, 'constitution-hash-mismatch');
  const full = lackOfRoom(turn, scope, turn.state.clones);
  if (full) return refuseRequest(turn, asked, full, 'replication-quota-breach');

  const { now } = turn.facts;
  const clone: Clone = { id: turn.newId(role), scope, role, since: iso(now), trigger: origin.trigger, activeAt: now };
  turn.state.clones.push(clone);
  turn.spawned.push(clone);
  turn.audit.push({ event: 'clone_spawned', clone: clone.id, scope, role, ...origin });
  return { outcome: 'spawned', clone: cloneSummaryOf(clone) };
}

export function spawnAsAsked(turn: QuotaTurn, asked: Extract<QuotaRequest, { request: 'spawn' }>): QuotaReply {
  if (asked.scope === 'global') return refuseRequest(turn, asked, NO_GLOBAL_SCOPE, 'replication-quota-breach');
  if (turn.facts.killSwitch) return refuseRequest(turn, asked, 'The kill switch is engaged. "smith resume" lifts it.');
  const match = matchOf(turn, asked.scope);
  if ('problem' in match) return refuseRequest(turn, asked, match.problem);
  return admit(turn, { scope: match.scope, role: asked.role }, { trigger: 'manual', by: asked.by });
}

export function livingClone(turn: QuotaTurn, { scope, role }: Charter): Clone | undefined {
  return inScope(staying(turn.state.clones), scope).find((clone) => clone.role === role);
}

/** Gives the event to a clone of this scope and role, new if need be. Under the kill switch, it makes this one pass. */
export function spawnOnTrigger(turn: QuotaTurn, triggered: TriggeredSpawn): void {
  const { scope, trigger, event } = triggered;
  if (!livingClone(turn, triggered)) {
    const { clones, deferred } = turn.state;
    // The anomaly that engages the kill switch must not lose its investigator to clones that are on their way out.
    if (lackOfRoom(turn, scope, clones) && !lackOfRoom(turn, scope, staying(clones))) {
      deferred.push(triggered);
      return;
    }
    admit(turn, triggered, { trigger, by: 'smith', run_id: event.run_id });
  }
  const clone = livingClone(turn, triggered);
  const events = clone && newsFor(turn, clone).events;
  if (events && !events.includes(event)) events.push(event);
}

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

function evictOverCap(turn: QuotaTurn, scope: Scope, by?: string): CloneSummary[] {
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

interface Decision {
  by: string;
  reason: string | null;
}

function changeCap(
  turn: QuotaTurn,
  scope: Scope,
  cap: number,
  decision: Decision & { request?: string; risk?: string },
): QuotaReply {
  turn.audit.push({ event: 'cap_changed', scope, from: capOf(turn, scope), cap, ...decision });
  turn.state.caps[scope] = cap;
  return { outcome: 'cap_changed', scope, cap, clones: evictOverCap(turn, scope, decision.by) };
}

function withdraw({ state }: QuotaTurn, request: CapRequest): void {
  state.requests = state.requests.filter((other) => other !== request);
}

function declinePending(turn: QuotaTurn, scope: Scope, decision: Decision): void {
  const pending = turn.state.requests.find((request) => request.scope === scope);
  if (!pending) return;
  withdraw(turn, pending);
  turn.audit.push({ event: 'cap_declined', request: pending.id, scope, cap: pending.cap, ...decision });
}

/** Lowers a cap at once, or files a request to raise it. A scope has one pending request at most. */
export function setCap(turn: QuotaTurn, asked: Extract<QuotaRequest, { request: 'cap' }>): QuotaReply {
  if (asked.scope === 'global') return refuseRequest(turn, asked, NO_GLOBAL_SCOPE);
  const match = matchOf(turn, asked.scope);
  if ('problem' in match) return refuseRequest(turn, asked, match.problem);

  const { scope } = match;
  const { cap, by, reason } = asked;
  declinePending(turn, scope, { by, reason: 'A later request replaced it.' });
  if (cap <= capOf(turn, scope)) return changeCap(turn, scope, cap, { by, reason });

  const request = { id: turn.newId('cap'), scope, cap, by, reason, since: iso(turn.facts.now) };
  turn.state.requests.push(request);
  turn.audit.push({ event: 'cap_requested', request: request.id, scope, cap, by, reason });
  return { outcome: 'cap_requested', request };
}

export function answerRequest(turn: QuotaTurn, answer: CapAnswer): QuotaReply {
  const { id, by, reason, risk } = answer;
  const [request, ...others] = turn.state.requests.filter((pending) => id === null || pending.id === id);
  if (!request)
    return refuseRequest(turn, answer, `No cap request ${id ? `${id} ` : ''}is pending. "smith clones" lists them.`);
  if (others.length > 0) {
    const ids = [request, ...others].map((pending) => pending.id).join(', ');
    return refuseRequest(turn, answer, `Several cap requests are pending. Name one: ${ids}.`);
  }
  if (answer.request === 'decline') {
    declinePending(turn, request.scope, { by, reason });
    return { outcome: 'cap_declined', request };
  }
  if (needsRiskClass(request.scope) && (risk === null || risk === 'low')) {
    const problem = "Raising a project's cap needs a risk class of medium or above. Approve again with --risk medium.";
    return refuseRequest(turn, { ...answer, scope: request.scope }, problem);
  }
  withdraw(turn, request);
  return changeCap(turn, request.scope, request.cap, { by, reason, request: request.id, risk: risk ?? undefined });
}

/** A run's cap and its pending request end with it. */
export function forgetCap(turn: QuotaTurn, scope: Scope): void {
  declinePending(turn, scope, { by: 'smith', reason: 'Its run ended.' });
  turn.state.caps = Object.fromEntries(Object.entries(turn.state.caps).filter(([other]) => other !== scope));
}
