// This module defines a clone, which is a read-only watcher: its roles, and the scope that it may see.

import { someOf } from '../shared/text.js';
import type { RunAnomaly, RunEvent, RunIdentity } from './run-events.js';

export const ROLES = ['observer', 'auditor', 'investigator'] as const;
export type Role = (typeof ROLES)[number];

export const ROLE_SUMMARIES: Record<Role, string> = {
  observer: "samples the scope's other targets during a fault, and reports collateral damage",
  auditor: 'derives each verdict again, and checks the record, the approval and the audit chain',
  investigator: "gathers a target's recent runs, anomalies and health, and may propose a quarantine",
};

export type Trigger = 'manual' | 'run_burst' | 'risky_run' | 'guarded_refusal' | 'anomaly';

/** `lost` is for a clone that was ended from outside, or went with its engine. */
export type TeardownReason =
  'manual' | 'idle' | 'cap_lowered' | 'run_ended' | 'no_targets' | 'kill_switch' | 'cold_start' | 'lost';

export type Anomaly = RunAnomaly | 'audit-gap' | 'replication-quota-breach' | 'constitution-hash-mismatch';

/** What a clone is told: the experiments' feed, and the gaps that auditors find. */
export type ScopeEvent = RunEvent | (RunIdentity & { type: 'audit_gap'; at: number });

export function anomaliesIn(event: ScopeEvent): Anomaly[] {
  if (event.type === 'audit_gap') return ['audit-gap'];
  return event.type === 'run_finished' ? event.anomalies : [];
}

export const endsRun = (event: ScopeEvent): boolean => event.type === 'run_finished' || event.type === 'run_refused';

/** A refusal that suggests an attempt on something that is off limits. */
export const isGuardedRefusal = (event: ScopeEvent): boolean =>
  event.type === 'run_refused' && (event.gate === 'hard_deny' || event.gate === 'owner_signoff');

/** A clone's scope and role, which never change. */
export interface Charter {
  scope: Scope;
  role: Role;
}

/** A clone as it is listed. */
export interface CloneSummary extends Charter {
  id: string;
  /** ISO 8601. */
  since: string;
}

/** What the quota workflow sends a clone. The events come first, and are worked through before it leaves. */
export interface News {
  events: ScopeEvent[];
  leave?: TeardownReason;
}

/** The target and run that one pass, which is one piece of a clone's work, is about. */
export interface Subject {
  target: string;
  run_id: string | null;
}

/** The result of a pass, which becomes an audit line. */
export interface CloneReport extends Partial<Subject> {
  result: 'collateral_damage' | 'observed' | 'audited' | 'investigated' | 'pass_failed';
  summary: string;
  details?: string[];
}

/** An auditor's doubt. It is advice, and blocks nothing. */
export interface Concern extends Subject {
  problems: string[];
  clone: string;
  /** ISO 8601. */
  at: string;
}

const KINDS = ['workflow', 'squad', 'project'] as const;
type ScopeKind = (typeof KINDS)[number];

/** What a clone is bound to. `global` can be asked for, and is never granted. */
export type Scope = `${ScopeKind}:${string}`;

export const SCOPE_FORMS = 'workflow:<run id>, squad:<owner> or project:<slug>';

/** The facts that decide which scopes a run or a target is in. */
export interface Placed {
  run_id?: string;
  owner: string;
  project: string;
}

export type ScopeMatch = { scope: Scope } | { problem: string };

export const runScope = (runId: string): Scope => `workflow:${runId}`;
export const scopeKind = (scope: Scope): ScopeKind => scope.slice(0, scope.indexOf(':')) as ScopeKind;

/** Whether whoever raises this scope's cap must state a risk class. */
export const needsRiskClass = (scope: Scope): boolean => scopeKind(scope) === 'project';

export function scopesOf({ run_id, owner, project }: Placed): Scope[] {
  return [...(run_id ? [runScope(run_id)] : []), `squad:${owner}`, `project:${project}`];
}

export const covers = (scope: Scope, placed: Placed): boolean => scopesOf(placed).includes(scope);

export function parseScope(text: string): Scope | 'global' | undefined {
  if (text.trim().toLowerCase() === 'global') return 'global';
  const [, prefix = '', name] = /^\s*(\w+)\s*:\s*(\S.*?)\s*$/.exec(text) ?? [];
  const kind = KINDS.find((known) => known === prefix.toLowerCase());
  return kind && name ? `${kind}:${name}` : undefined;
}

const slug = (scope: Scope): string => scope.toLowerCase().replace(/[\s_-]+/g, '-');

/** The one known scope that `typed` names: exactly, or else whatever its letter case and word separators. */
export function matchScope(typed: Scope, known: Scope[]): ScopeMatch {
  const kind = scopeKind(typed);
  const peers = [...new Set(known)].filter((scope) => scopeKind(scope) === kind).sort();
  const [scope, ...others] = peers.includes(typed) ? [typed] : peers.filter((peer) => slug(peer) === slug(typed));
  if (scope && others.length === 0) return { scope };
  if (scope) return { problem: `${typed} is ambiguous. Write one of these exactly: ${[scope, ...others].join(', ')}.` };

  const choices = someOf(peers, 8);
  const missing = kind === 'workflow' ? 'live run' : 'enabled target';
  return { problem: `${typed} matches no ${missing}. ${choices ? `Choose from ${choices}.` : 'There is none now.'}` };
}
