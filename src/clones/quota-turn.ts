// This module decides one turn of the quota, and what a run's event sets off in it. It is pure, so every rule can be
// tested without Temporal.

import type { Command } from './quota-messages.js';
import {
  answerRequest,
  dismiss,
  forgetCap,
  livingClone,
  releaseEnded,
  setCap,
  spawnAsAsked,
  spawnOnTrigger,
  sweep,
  tearDownClone,
  tearDownScope,
} from './quota-rules.js';
import {
  cloneSummaryOf,
  type Facts,
  inScope,
  newsFor,
  type QuotaReply,
  type QuotaState,
  type QuotaTurn,
  refuseRequest,
  staying,
  type TriggeredSpawn,
} from './quota-state.js';
import { anomaliesIn, covers, endsRun, isGuardedRefusal, runScope, type Scope, type ScopeEvent } from './roles.js';

const MINUTE_MS = 60_000;
/** A repeat follows its original closely, so a short memory is enough. */
const REMEMBERED_EVENTS = 32;

const keyOf = (runId: string, type: ScopeEvent['type']): string => `${runId} ${type}`;

/** Counts a start. True if the squad has been over its runs a minute, without a break, for over `burst_seconds`. */
function isBurst({ state, facts: { policy } }: QuotaTurn, { owner, at }: ScopeEvent): boolean {
  const isRecent = (start: number): boolean => at - start < MINUTE_MS;
  const before = state.paces.find((pace) => pace.owner === owner);
  const tooMany = Math.floor(policy.burst_runs_per_minute) + 1;
  const starts = [...(before?.starts ?? []), at].filter(isRecent).slice(-tooMany);
  const burstSince = starts.length === tooMany ? (before?.burstSince ?? Math.min(...starts)) : null;

  const others = state.paces.filter((pace) => pace !== before && pace.starts.some(isRecent));
  state.paces = [...others, { owner, starts, burstSince }];
  return burstSince !== null && at - burstSince > policy.burst_seconds * 1000;
}

function auditorFor(turn: QuotaTurn, event: ScopeEvent): TriggeredSpawn | undefined {
  const onRun = { scope: runScope(event.run_id), role: 'auditor', trigger: 'risky_run', event } as const;
  const onSquad = { ...onRun, scope: `squad:${event.owner}` } as const;
  if (isGuardedRefusal(event)) return { ...onSquad, trigger: 'guarded_refusal' };
  if (event.env !== 'prod' && event.blast_radius !== 'high') return undefined;
  if (event.type === 'run_started') return onRun;
  // The run's own auditor may have been refused or reaped, and the record still deserves one.
  return event.type === 'run_finished' && !livingClone(turn, onRun) ? onSquad : undefined;
}

function fireTriggers(turn: QuotaTurn, event: ScopeEvent): void {
  if (anomaliesIn(event).length > 0) {
    spawnOnTrigger(turn, { scope: `project:${event.project}`, role: 'investigator', trigger: 'anomaly', event });
  }
  const auditor = auditorFor(turn, event);
  if (auditor) spawnOnTrigger(turn, auditor);

  const wasCounted = turn.state.seen.includes(keyOf(event.run_id, 'run_started'));
  const isStart = event.type === 'run_started' || (event.type === 'run_refused' && !wasCounted);
  if (isStart && isBurst(turn, event)) {
    spawnOnTrigger(turn, { scope: `squad:${event.owner}`, role: 'observer', trigger: 'run_burst', event });
  }
}

/** Hands an event to the clones of its scopes and to no other, and spawns those that it calls for. */
function takeEvent(turn: QuotaTurn, event: ScopeEvent): void {
  const { state } = turn;
  const { run_id, target } = event;
  const key = keyOf(run_id, event.type);
  if (state.seen.includes(key)) return;
  state.seen = [...state.seen, key].slice(-REMEMBERED_EVENTS);

  for (const anomaly of anomaliesIn(event)) turn.audit.push({ event: 'anomaly', anomaly, target, run_id });
  for (const clone of staying(state.clones).filter(({ scope }) => covers(scope, event))) {
    clone.activeAt = turn.facts.now;
    newsFor(turn, clone).events.push(event);
  }
  fireTriggers(turn, event);

  if (!endsRun(event)) return;
  const scope = runScope(run_id);
  dismiss(turn, inScope(state.clones, scope), 'run_ended');
  state.deferred = state.deferred.filter((triggered) => triggered.scope !== scope);
  forgetCap(turn, scope);
}

export interface Decided extends Pick<QuotaTurn, 'state' | 'audit' | 'spawned' | 'news'> {
  /** One for each command, in order. */
  replies: QuotaReply[];
}

const listing = ({ clones, requests }: QuotaState): QuotaReply => ({
  outcome: 'listed',
  clones: clones.map(cloneSummaryOf),
  requests,
});

function obey(turn: QuotaTurn, command: Command): QuotaReply | undefined {
  switch (command.request) {
    case 'spawn':
      return spawnAsAsked(turn, command);
    case 'teardown_clone':
      return tearDownClone(turn, command);
    case 'teardown_scope':
      return tearDownScope(turn, command);
    case 'cap':
      return setCap(turn, command);
    case 'approve':
    case 'decline':
      return answerRequest(turn, command);
    case 'malformed':
      return refuseRequest(turn, { request: 'signal', by: 'unnamed' }, command.problem);
    case 'event':
      takeEvent(turn, command.event);
      return undefined;
    case 'kill':
    case 'cold_start':
      dismiss(turn, turn.state.clones, command.request === 'kill' ? 'kill_switch' : 'cold_start');
      return undefined;
    case 'list':
      return undefined;
  }
}

/** The scopes that the facts of this turn must resolve. */
export function scopesNamedBy(commands: Command[]): Scope[] {
  const named = commands.flatMap((command) =>
    'scope' in command && command.scope !== 'global' ? [command.scope] : [],
  );
  return [...new Set(named)];
}

/** Decides a batch of commands, in order. It changes none of its arguments. */
export function decide(state: QuotaState, facts: Facts, commands: Command[], newId: QuotaTurn['newId']): Decided {
  const draft = JSON.parse(JSON.stringify(state)) as QuotaState;
  const turn: QuotaTurn = { state: draft, facts, newId, audit: [], spawned: [], news: new Map() };

  releaseEnded(turn);
  // Before the commands, so that the anomaly that engaged the switch finds these slots being freed.
  if (facts.killSwitch) dismiss(turn, draft.clones, 'kill_switch');
  for (const triggered of draft.deferred.splice(0)) spawnOnTrigger(turn, triggered);
  const answers = commands.map((command) => obey(turn, command));
  sweep(turn);

  const { audit, spawned, news } = turn;
  return { state: draft, audit, spawned, news, replies: answers.map((reply) => reply ?? listing(draft)) };
}
