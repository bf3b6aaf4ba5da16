// This module names the signals, updates and queries of the quota and its clones, and parses the messages that the
// quota takes.

import { type Fields, isFields } from '../shared/json.js';
import { oneLine } from '../shared/text.js';
import type { CapRequest, Clone } from './quota-state.js';
import { parseScope, type Role, ROLES, type Scope, SCOPE_FORMS, type ScopeEvent } from './roles.js';

export const QUOTA_WORKFLOW = 'quota';

/** The signals, the update and the query of the quota workflow. */
export const QUOTA = {
  request: 'request',
  event: 'event',
  kill: 'kill',
  coldStart: 'cold_start',
  approve: 'approve',
  decline: 'decline',
  /** Makes it continue as new now, as before an upgrade. */
  renew: 'renew',
  status: 'status',
} as const;

export const CLONE = { news: 'news', status: 'status' } as const;

/** The failure with which a request is turned back, untouched, while the quota continues as new. */
export const RENEWING = 'Renewing';

export interface QuotaStatus {
  /** Whether it has messages to work through. */
  busy: boolean;
  clones: Clone[];
  requests: CapRequest[];
}

export interface CloneProgress {
  busy: boolean;
  /** How many events it has been sent. */
  events: number;
}

const RISKS = ['low', 'medium', 'high', 'critical'] as const;
const MAX_CAP = 1000;

export interface CapAnswer {
  request: 'approve' | 'decline';
  /** May be left out while only one request is pending. */
  id: string | null;
  by: string;
  reason: string | null;
  risk: (typeof RISKS)[number] | null;
}

/** What a person can ask of the quota. */
export type QuotaRequest =
  | { request: 'spawn'; scope: Scope | 'global'; role: Role; by: string }
  | { request: 'teardown_scope'; scope: Scope | 'global'; by: string }
  | { request: 'teardown_clone'; clone: string; by: string }
  | { request: 'cap'; scope: Scope | 'global'; cap: number; by: string; reason: string | null }
  | CapAnswer
  | { request: 'list' };

export interface Malformed {
  request: 'malformed';
  problem: string;
}

export type Command =
  QuotaRequest | Malformed | { request: 'event'; event: ScopeEvent } | { request: 'kill' | 'cold_start' };

// Anyone who can reach Temporal can send any JSON, so these take nothing on trust and never throw.

const malformed = (problem: string): Malformed => ({ request: 'malformed', problem });
const textOf = (value: unknown): string | null => (typeof value === 'string' && oneLine(value, 300)) || null;
const choiceOf = <T extends string>(choices: readonly T[], value: unknown): T | undefined =>
  choices.find((choice) => choice === textOf(value)?.toLowerCase());

export const isCapRequestId = (id: string): boolean => /^cap-[0-9a-f]{8}$/.test(id);

/** The payload of `approve` or `decline`: nothing, a name, a request's id, or `{id, by, reason, risk}`. */
export function parseCapAnswer(request: CapAnswer['request'], payload: unknown): CapAnswer | Malformed {
  const fields = typeof payload === 'string' ? { [isCapRequestId(payload) ? 'id' : 'by']: payload } : (payload ?? {});
  const isKnown = ([key, value]: [string, unknown]): boolean =>
    ['id', 'by', 'reason', 'risk'].includes(key) && typeof (value ?? '') === 'string';
  if (!isFields(fields) || !Object.entries(fields).every(isKnown)) {
    return malformed(`The payload of ${request} must be empty, a name, or {id, by, reason, risk} with text values.`);
  }
  const risk = choiceOf(RISKS, fields.risk) ?? null;
  if (fields.risk && !risk) return malformed(`The risk class must be one of ${RISKS.join(', ')}.`);
  return { request, id: textOf(fields.id), by: textOf(fields.by) ?? 'unnamed', reason: textOf(fields.reason), risk };
}

function parseScoped(request: unknown, fields: Fields, by: string): QuotaRequest | Malformed {
  const typed = textOf(fields.scope);
  const scope = parseScope(typed ?? '');
  if (!scope) return malformed(`${typed ? `"${typed}" is not a scope` : 'No scope is given'}. Use ${SCOPE_FORMS}.`);
  if (request === 'teardown_scope') return { request, scope, by };
  if (request === 'cap') {
    const { cap } = fields;
    const isCap = typeof cap === 'number' && Number.isInteger(cap) && cap >= 0 && cap <= MAX_CAP;
    if (isCap) return { request, scope, cap, by, reason: textOf(fields.reason) };
    return malformed(`A cap is a whole number from 0 to ${MAX_CAP}.`);
  }
  const role = choiceOf(ROLES, fields.role);
  if (role) return { request: 'spawn', scope, role, by };
  const named = textOf(fields.role);
  return malformed(`${named ? `"${named}" is not a role` : 'No role is given'}. Use one of ${ROLES.join(', ')}.`);
}

export function parseQuotaRequest(payload: unknown): QuotaRequest | Malformed {
  const { request, ...fields } = isFields(payload) ? payload : ({} as Fields);
  const by = textOf(fields.by) ?? 'unnamed';
  switch (request) {
    case 'list':
      return { request };
    case 'approve':
    case 'decline':
      return parseCapAnswer(request, fields);
    case 'teardown_clone': {
      const clone = textOf(fields.clone);
      return clone ? { request, clone, by } : malformed('No clone is named. "smith clones" lists them.');
    }
    case 'spawn':
    case 'teardown_scope':
    case 'cap':
      return parseScoped(request, fields, by);
    default:
      return malformed('The quota knows no such request.');
  }
}

const IDENTITY = ['run_id', 'target', 'owner', 'project', 'env', 'blast_radius'];
const EVENT_FIELDS = new Map<unknown, string[]>([
  ['run_started', IDENTITY],
  ['run_refused', [...IDENTITY, 'gate']],
  ['fault_live', IDENTITY],
  ['fault_ended', IDENTITY],
  ['run_finished', [...IDENTITY, 'verdict', 'record']],
  ['audit_gap', IDENTITY],
]);

export function isScopeEvent(value: unknown): value is ScopeEvent {
  if (!isFields(value) || !Number.isFinite(value.at)) return false;
  const { type, anomalies } = value;
  const hasAnomalies = Array.isArray(anomalies) && anomalies.every((anomaly) => typeof anomaly === 'string');
  if (type === 'run_finished' && !hasAnomalies) return false;
  return EVENT_FIELDS.get(type)?.every((key) => typeof value[key] === 'string') ?? false;
}

export function parseEvent(payload: unknown): Command {
  return isScopeEvent(payload) ? { request: 'event', event: payload } : malformed('The payload is no event of a run.');
}
