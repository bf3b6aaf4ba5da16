// This module holds the quota's rules for a scope's cap: it is lowered at once, and raised only with an approval.
import { iso } from '../text.js';
import type { CapAnswer, QuotaRequest } from './quota-commands.js';
import {
  type CapRequest,
  capOf,
  matchOf,
  NO_GLOBAL_SCOPE,
  refuseRequest,
  type QuotaReply,
  type QuotaTurn,
} from './quota-state.js';
import { evictOverCap } from './quota-teardown.js';
import { needsRiskClass, type Scope } from './scope.js';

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
