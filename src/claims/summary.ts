// This module words a target's card and a run's result, once for every place that shows them.

import type { BaseRecord, RunRecord } from '../evidence/record.js';
import type { TargetCard } from '../shared/target.js';
import { seconds } from '../shared/text.js';
import type { Fact } from './claim.js';
import { claimsIn } from './claims.js';
import { sendsEvents } from './drill.js';
import { rulesOf } from './judge.js';

function abortThresholds(card: TargetCard): string {
  const tolerance =
    card.failover_tolerance_seconds > 0 ? ` for ${seconds(card.failover_tolerance_seconds)} in all` : '';
  return [
    ...(card.service_probe_type === 'none'
      ? []
      : [`the service is ${card.abort_threshold === 'down' ? 'down' : 'degraded or down'}${tolerance}`]),
    ...(card.must_deny_type ? ['a must_deny request gets through'] : []),
    'a source is lost',
    `or ${seconds(card.max_duration_seconds)} have passed`,
  ].join(', ');
}

export function cardFacts(card: TargetCard): Fact[] {
  return [
    ['Target', `${card.id} [${card.env}], ${card.system}, owned by ${card.owner}`],
    ...(card.zone ? [['Zone', card.zone] satisfies Fact] : []),
    ['Hypothesis', card.hypothesis],
    card.drill
      ? [
          'Drill',
          `${card.drill}, which ${card.skips_rule ? 'breaks nothing' : 'cannot be undone'} and may page somebody`,
        ]
      : ['Fault', `${card.inject_action}, undone by ${card.restore_action}`],
    ...(card.fault_expiry ? [['Expires', card.fault_expiry] satisfies Fact] : []),
    ['Blast radius', `${card.blast_radius}${card.blast_radius === 'trivial' ? '' : ', so a person must approve'}`],
    ...(card.signed_approval
      ? [['Signatures', 'one person signs the request, and another the approval'] satisfies Fact]
      : []),
    ...claimsIn(rulesOf(card)).flatMap((claim) => claim.terms?.(card) ?? []),
    ['Abort when', abortThresholds(card)],
  ];
}

function restoredFact({ restore_confirmed, restored_by, timeline, drill, rules }: RunRecord): string {
  if (restore_confirmed === null) return 'nothing was injected';
  if (!restore_confirmed)
    return `${NOT_RESTORED}: recovery is not confirmed, and the ${drill ? 'drill' : 'fault'} may still be live`;
  if (sendsEvents(rules)) return 'an event leaves nothing to restore';
  const by = restored_by === 'workflow' ? '' : `, by ${restored_by === 'recover' ? 'recovery' : `the ${restored_by}`}`;
  return `yes, confirmed${by}${timeline.restore?.witnessed || drill ? '' : ' (the probe could not witness it)'}`;
}

/** What headings call a run, from its card or its record. */
export const titleOf = (of: object | null | undefined): string =>
  of && 'drill' in of && of.drill ? 'Drill' : 'Experiment';

/** It comes before the verdict, wherever a person sees that. */
export const NOT_RESTORED = 'NOT RESTORED';

export function verdictText({ verdict, abort_reason, restore_confirmed }: BaseRecord): string {
  const text = abort_reason ? `${verdict} (${abort_reason})` : verdict;
  return restore_confirmed === false ? `${NOT_RESTORED}, after ${text}` : text;
}

export function resultFacts(record: RunRecord): Fact[] {
  const signals = claimsIn(record.rules).flatMap((claim) => claim.facts?.(record) ?? []);
  const zone: Fact[] = record.zone ? [['Zone', record.zone.name]] : [];
  return [...zone, ...(record.restore_confirmed === null ? [] : signals), ['Restored', restoredFact(record)]];
}
