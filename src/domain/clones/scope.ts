// This module defines a scope, which is what a clone may see, and finds the one that a person meant.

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

/** The one known scope that `wanted` names: exactly, or else whatever its letter case and word separators. */
export function matchScope(wanted: Scope, known: Scope[]): ScopeMatch {
  const kind = scopeKind(wanted);
  const peers = [...new Set(known)].filter((scope) => scopeKind(scope) === kind).sort();
  const [scope, ...others] = peers.includes(wanted) ? [wanted] : peers.filter((peer) => slug(peer) === slug(wanted));
  if (scope && others.length === 0) return { scope };
  if (scope)
    return { problem: `${wanted} is ambiguous. Write one of these exactly: ${[scope, ...others].join(', ')}.` };

  const choices = `${peers.slice(0, 8).join(', ')}${peers.length > 8 ? ` and ${peers.length - 8} more` : ''}`;
  const missing = kind === 'workflow' ? 'live run' : 'enabled target';
  return { problem: `${wanted} matches no ${missing}. ${choices ? `Choose from ${choices}.` : 'There is none now.'}` };
}
