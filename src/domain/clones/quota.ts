// This module decides one turn of the quota. It is pure, so every rule can be tested with no server and no waiting.
import { answerRequest, setCap } from './quota-caps.js';
import type { Command } from './quota-commands.js';
import { spawnAsAsked, spawnOnTrigger } from './quota-spawn.js';
import {
  type Facts,
  type QuotaState,
  refuseRequest,
  type QuotaReply,
  cloneSummaryOf,
  type QuotaTurn,
} from './quota-state.js';
import { dismiss, releaseEnded, sweep, tearDownClone, tearDownScope } from './quota-teardown.js';
import { takeEvent } from './quota-triggers.js';
import type { Scope } from './scope.js';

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
  for (const wanted of draft.deferred.splice(0)) spawnOnTrigger(turn, wanted);
  const answers = commands.map((command) => obey(turn, command));
  sweep(turn);

  const { audit, spawned, news } = turn;
  return { state: draft, audit, spawned, news, replies: answers.map((reply) => reply ?? listing(draft)) };
}
