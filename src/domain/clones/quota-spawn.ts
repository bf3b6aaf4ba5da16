// This module holds the quota's rules for starting a clone.
import { iso, plural } from '../text.js';
import type { Charter, Trigger } from './clone.js';
import type { QuotaRequest } from './quota-commands.js';
import {
  capOf,
  type Clone,
  inScope,
  matchOf,
  newsFor,
  NO_GLOBAL_SCOPE,
  refuseRequest,
  type QuotaReply,
  staying,
  cloneSummaryOf,
  type TriggeredSpawn,
  type QuotaTurn,
} from './quota-state.js';
import type { Scope } from './scope.js';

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
export function spawnOnTrigger(turn: QuotaTurn, wanted: TriggeredSpawn): void {
  const { scope, trigger, event } = wanted;
  if (!livingClone(turn, wanted)) {
    const { clones, deferred } = turn.state;
    // The anomaly that engages the kill switch must not lose its investigator to clones that are on their way out.
    if (lackOfRoom(turn, scope, clones) && !lackOfRoom(turn, scope, staying(clones))) {
      deferred.push(wanted);
      return;
    }
    admit(turn, wanted, { trigger, by: 'smith', run_id: event.run_id });
  }
  const clone = livingClone(turn, wanted);
  const events = clone && newsFor(turn, clone).events;
  if (events && !events.includes(event)) events.push(event);
}
