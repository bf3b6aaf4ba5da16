// This module holds the two gates that depend on earlier runs. Records come oldest first.

import { DAY_MS, dayOf } from './day.js';
import { isProof, ranScripts } from './evidence/standing.js';
import { hasTimeline, type StoredRecord } from './record.js';
import type { GateResult } from './run.js';
import type { TargetCard } from './target.js';
import { iso, seconds } from './text.js';

export type GateCheck = Omit<GateResult, 'gate'>;

export const pass = (detail: string, warning?: string): GateCheck => ({
  passed: true,
  detail,
  ...(warning && { warning }),
});
export const refuseAtGate = (detail: string): GateCheck => ({ passed: false, detail });

export interface TwinHistory {
  records: StoredRecord[];
  definitionHash: string;
  scriptsHash?: string | null;
  /** Records that cannot be trusted. */
  damaged: string[];
}

export function stagingPassCheck(card: TargetCard, twin: TwinHistory, nowMs: number): GateCheck {
  const name = card.staging_twin;
  const fix = `Run "smith run ${name}" first.`;
  const damage = twin.damaged.length > 0 ? ` Damaged and not counted: ${twin.damaged.join(', ')}.` : '';
  const latest = twin.records.at(-1);
  const proof = twin.records.findLast(isProof);
  if (!proof || !latest)
    return refuseAtGate(`The staging twin ${name} has no recorded PASS with recovery confirmed.${damage} ${fix}`);

  const passed = `${name} passed on ${dayOf(proof.timestamp)}`;
  const notLatest = proof === latest ? '' : `The latest run of ${name} is not a PASS with recovery confirmed.`;
  const maxAgeDays = card.staging_pass_max_age_days;
  if (maxAgeDays === undefined) return pass(passed, (notLatest + damage).trim());
  if (notLatest) return refuseAtGate(`${notLatest} ${fix}`);
  if (damage) return refuseAtGate(`The latest result of ${name} cannot be told.${damage} See "smith verify".`);
  if (Math.abs(nowMs - Date.parse(proof.timestamp)) > maxAgeDays * DAY_MS)
    return refuseAtGate(`${passed}, over ${maxAgeDays} days ago. ${fix}`);
  const isCurrent = hasTimeline(proof) && proof.definition_hash === twin.definitionHash;
  if (!isCurrent) return refuseAtGate(`${passed}, but not with its present definition. ${fix}`);
  return ranScripts(proof, twin.scriptsHash)
    ? pass(passed)
    : refuseAtGate(`${passed}, but its scripts have changed since. ${fix}`);
}

function injectedAt(record: StoredRecord): number {
  if (record.restore_confirmed === null) return 0;
  return (hasTimeline(record) && record.timeline.inject_at) || Date.parse(record.timestamp);
}

export function cooldownCheck(card: TargetCard, records: StoredRecord[], nowMs: number): GateCheck {
  const last = records.reduce((latest, record) => Math.max(latest, injectedAt(record)), 0);
  const leftMs = last + card.cooldown_seconds * 1000 - nowMs;
  if (leftMs <= 0) return pass(`no injection in the last ${seconds(card.cooldown_seconds)}`);
  return refuseAtGate(
    `This target was injected at ${iso(last)}, and alert grouping swallows quick repeats. Try again in ${seconds(Math.ceil(leftMs / 1000))}.`,
  );
}
