// This module draws what `smith status` says of clones, cap requests and quarantines.
import type { Quarantine } from '../../adapters/clones/quarantine.js';
import type { CloneStatus } from '../../adapters/clones/status.js';
import type { CloneSummary, Concern } from '../../domain/clones/clone.js';
import type { CapRequest } from '../../domain/clones/quota-state.js';
import { needsRiskClass } from '../../domain/clones/scope.js';
import { quarantineNextStep } from './quarantine.js';
import { table, warning } from './screen.js';

const CONCERNS_SHOWN = 3;

export function cloneTable(clones: CloneSummary[]): string[] {
  const rows = clones.map(({ id, role, scope, since }) => [
    id,
    role,
    scope,
    `${since.slice(0, 19).replace('T', ' ')} UTC`,
  ]);
  return rows.length > 0 ? table(['Clone', 'Role', 'Scope', 'Since'], rows) : [];
}

export function requestLine({ id, scope, cap, by, reason }: CapRequest): string {
  const approve = `smith approve ${id}${needsRiskClass(scope) ? ' --risk medium' : ''}`;
  const why = reason ? ` (${reason})` : '';
  return warning(
    `${by} asks for a cap of ${cap} on ${scope}${why}. Answer with "${approve}" or "smith decline ${id}".`,
  );
}

function quarantineLine(quarantine: Quarantine): string {
  const { target, state, reason } = quarantine;
  const standing = state === 'proposed' ? `A quarantine of ${target} is proposed` : `${target} is quarantined`;
  return warning(`${standing}. ${reason} Its runs are refused. Next: ${quarantineNextStep(quarantine)}.`);
}

const concernLine = ({ target, run_id, problems }: Concern): string =>
  warning(`An auditor has a concern about ${target} (run ${run_id}): ${problems.join(' ')}`);

/** Empty when there is nothing to say. */
export function cloneStatusLines({ clones, concerns, requests, quarantines }: CloneStatus): string[] {
  const earlier = concerns.length - CONCERNS_SHOWN;
  const notices = [
    ...quarantines.map(quarantineLine),
    ...requests.map(requestLine),
    ...concerns.slice(-CONCERNS_SHOWN).map(concernLine),
    ...(earlier > 0 ? [warning(`"smith status --json" lists ${earlier} more.`)] : []),
  ];
  return [...cloneTable(clones), ...(clones.length > 0 && notices.length > 0 ? [''] : []), ...notices];
}
