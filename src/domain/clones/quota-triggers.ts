// This module passes a run's event to the clones of its scopes, and decides whether it calls for a new one.
import { anomaliesIn, endsRun, isGuardedRefusal, type ScopeEvent } from './clone.js';
import { forgetCap } from './quota-caps.js';
import { livingClone, spawnOnTrigger } from './quota-spawn.js';
import { inScope, newsFor, staying, type TriggeredSpawn, type QuotaTurn } from './quota-state.js';
import { dismiss } from './quota-teardown.js';
import { covers, runScope } from './scope.js';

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
export function takeEvent(turn: QuotaTurn, event: ScopeEvent): void {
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
  state.deferred = state.deferred.filter((wanted) => wanted.scope !== scope);
  forgetCap(turn, scope);
}
