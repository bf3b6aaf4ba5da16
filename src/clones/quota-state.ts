// This module defines what the quota remembers, and a turn: one batch of messages, decided against one look at the
// world.
import type { ReplicationSettings } from '../registry/settings.js';
import type {
  Anomaly,
  Charter,
  CloneSummary,
  News,
  Placed,
  Role,
  Scope,
  ScopeEvent,
  ScopeMatch,
  TeardownReason,
  Trigger,
} from './roles.js';

export type Policy = ReplicationSettings;

export interface Clone extends CloneSummary {
  trigger: Trigger;
  /** Epoch ms of the last sign of life in its scope. */
  activeAt: number;
  /** When its run was first seen to be over without a closing event. */
  runMissedAt?: number;
  /** Set once it is told to leave. It holds its slot until it has gone. */
  leaving?: { reason: TeardownReason; by: string; at: number };
}

export interface CapRequest {
  id: string;
  scope: Scope;
  cap: number;
  by: string;
  reason: string | null;
  /** ISO 8601. */
  since: string;
}

/** A squad's latest starts, and since when they have been too frequent. */
export interface Pace {
  owner: string;
  starts: number[];
  burstSince: number | null;
}

export interface TriggeredSpawn extends Charter {
  trigger: Trigger;
  event: ScopeEvent;
}

/** Everything that the quota remembers, as plain JSON. */
export interface QuotaState {
  /** Oldest first. */
  clones: Clone[];
  /** Caps that a person changed. */
  caps: Partial<Record<Scope, number>>;
  requests: CapRequest[];
  paces: Pace[];
  /** Triggers that wait for a leaving clone's slot. */
  deferred: TriggeredSpawn[];
  /** The latest events, to know one that comes twice. */
  seen: string[];
}

export const emptyQuota = (): QuotaState => ({ clones: [], caps: {}, requests: [], paces: [], deferred: [], seen: [] });

/** The world outside, read once for each turn. */
export interface Facts {
  now: number;
  /** As it was when the worker started. */
  policy: Policy;
  policyChanged: boolean;
  killSwitch: boolean;
  liveRun: Placed | null;
  /** What each scope that a person typed stands for. */
  matches: Partial<Record<Scope, ScopeMatch>>;
  /** Squads and projects that have no enabled target. */
  vacant: Scope[];
  /** The clones whose workflows have closed. */
  ended: string[];
}

export type QuotaAuditEvent =
  | { event: 'clone_spawned'; clone: string; scope: Scope; role: Role; trigger: Trigger; by: string; run_id?: string }
  | { event: 'clone_teardown'; clone: string; scope: Scope; role: Role; reason: TeardownReason; by: string }
  | { event: 'clone_refused'; request: string; reason: string; by: string; scope?: string; role?: Role }
  | { event: 'anomaly'; anomaly: Anomaly; scope?: string; target?: string; run_id?: string }
  | {
      event: 'cap_requested' | 'cap_declined';
      request: string;
      scope: Scope;
      cap: number;
      by: string;
      reason: string | null;
    }
  | {
      event: 'cap_changed';
      scope: Scope;
      from: number;
      cap: number;
      by: string;
      reason: string | null;
      request?: string;
      risk?: string;
    };

/** One turn of the quota while it is being decided: the next state, and what must be done to get there. */
export interface QuotaTurn {
  state: QuotaState;
  facts: Facts;
  newId(prefix: Role | 'cap'): string;
  audit: QuotaAuditEvent[];
  spawned: Clone[];
  news: Map<string, News>;
}

export type QuotaReply =
  | { outcome: 'refused'; reason: string; anomaly?: Anomaly }
  | { outcome: 'spawned'; clone: CloneSummary }
  | { outcome: 'torn_down'; clones: CloneSummary[] }
  /** `clones` are those that the new cap evicts. */
  | { outcome: 'cap_changed'; scope: Scope; cap: number; clones: CloneSummary[] }
  | { outcome: 'cap_requested' | 'cap_declined'; request: CapRequest }
  | { outcome: 'listed'; clones: CloneSummary[]; requests: CapRequest[] };

export const cloneSummaryOf = ({ id, scope, role, since }: Clone): CloneSummary => ({ id, scope, role, since });
export const capOf = ({ state, facts }: QuotaTurn, scope: Scope): number => state.caps[scope] ?? facts.policy.scope_cap;
export const staying = (clones: Clone[]): Clone[] => clones.filter((clone) => !clone.leaving);
export const inScope = (clones: Clone[], scope: Scope): Clone[] => clones.filter((clone) => clone.scope === scope);

export function newsFor(turn: QuotaTurn, clone: Clone): News {
  const news = turn.news.get(clone.id) ?? { events: [] };
  turn.news.set(clone.id, news);
  return news;
}

interface Refusal {
  request: string;
  by: string;
  scope?: string;
  role?: Role;
}

export function refuseRequest(turn: QuotaTurn, what: Refusal, reason: string, anomaly?: Anomaly): QuotaReply {
  const { request, by, scope, role } = what;
  turn.audit.push({ event: 'clone_refused', request, scope, role, reason, by });
  if (anomaly) turn.audit.push({ event: 'anomaly', anomaly, scope });
  return { outcome: 'refused', reason, anomaly };
}

export const NO_GLOBAL_SCOPE = 'The global scope has a cap of 0, which is never raised. Use narrower scopes.';

export function matchOf(turn: QuotaTurn, scope: Scope): ScopeMatch {
  return turn.facts.matches[scope] ?? { problem: `${scope} matches nothing.` };
}
