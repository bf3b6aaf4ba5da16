// This module lists the kinds of drill, and says what follows for a target from its `drill`.

import { deniedKey, keyNamingSecrets } from '../faults/hard-deny.js';
import { oneOf } from '../platform/yaml/fields.js';
import type { Flaw } from '../platform/yaml/problem.js';
import type { Action, DrillSpec, Target } from '../shared/target.js';
import { seconds } from '../shared/text.js';
import { isReceipt } from '../sources/open-sources.js';
import type { DrillKind } from './drill-kind.js';
import { alertDrill } from './kinds/alert.js';
import { logDrill } from './kinds/log.js';
import { requestDrill } from './kinds/request.js';

const DRILL_KINDS: DrillKind<DrillSpec>[] = [alertDrill, requestDrill, logDrill];

export function drillKindOf({ type }: DrillSpec): DrillKind<DrillSpec> {
  const kind = DRILL_KINDS.find(({ schema }) => schema.shape.type.value === type);
  if (!kind) throw new Error(`There is no drill of the type ${type}.`);
  return kind;
}

export const drillSchema = oneOf<DrillSpec>(DRILL_KINDS.map(({ schema }) => schema));

export const carriesCode = ({ drill }: Target): boolean => drill !== undefined && drillKindOf(drill).carriesCode(drill);

/** Its actions are only names, since `steps.ts` carries them out. */
export function derivedFromDrill(
  drill: DrillSpec,
): Pick<Target, 'inject' | 'restore' | 'fault_check' | 'fault_expiry' | 'skips_rule'> {
  const kind = drillKindOf(drill);
  const named = (name: string): Action => ({ name, run: [], env: [] });
  const name = `${drill.type}-drill`;
  return {
    inject: { ...named(name), timeout_seconds: kind.sendSeconds(drill) },
    restore: named(kind.lasting ? `end-${name}` : 'nothing'),
    ...(kind.lasting && { fault_check: named(`check-${name}`), fault_expiry: kind.lasting.expiry }),
    ...(kind.skipsRule && { skips_rule: true }),
  };
}

/** The hard deny of any target: the way from the entry to the first key that names a secrets manager. */
export function deniedKeyOf(target: Target): string[] | undefined {
  const key = target.drill && keyNamingSecrets(drillKindOf(target.drill).names?.(target.drill) ?? {});
  return deniedKey(target) ?? (key ? ['drill', key] : undefined);
}

function eventFlaws({ drill, harmless, max_duration_seconds }: Target): Flaw[] {
  if (!drill) return harmless ? [{ path: ['harmless'], message: 'This is only for a drill.', fix: 'Remove it.' }] : [];
  const kind = drillKindOf(drill);
  const spread = kind.spreadSeconds?.(drill) ?? 0;
  const unvouched = {
    path: ['harmless'],
    message: 'An event cannot be undone, so the entry must say that it does no harm.',
    fix: 'Check what it could set off, such as an automatic ban. Then write harmless: true beside drill, with no quotes.',
  };
  const tooLong = {
    path: ['drill', 'count'],
    message: `Sending these takes ${seconds(spread)}, which does not fit max_duration_seconds.`,
    fix: 'Lower count or interval_seconds, or raise max_duration_seconds.',
  };
  return [...(kind.lasting || harmless ? [] : [unvouched]), ...(spread < max_duration_seconds ? [] : [tooLong])];
}

function receiptFlaws(target: Target): Flaw[] {
  if (!carriesCode(target) && target.alert_source.some(({ type }) => type === 'person')) {
    const message = 'A person answers with the code that the alert holds, and the alert of this target holds none.';
    return [{ path: ['alert_source'], message, fix: 'Use another source here, and prove the route with a drill.' }];
  }
  if (!target.skips_rule || target.alert_source.some(isReceipt)) return [];
  return [
    {
      path: ['alert_source'],
      message: 'No source here shows that the drill reached anybody. Alertmanager lists whatever is posted to it.',
      fix: 'Add a source at the receiving end, such as {type: person}, or give shows_delivery: true to one that is.',
    },
  ];
}

/** Of any target, since some keys are only for a drill. Paths start at the entry. */
export const drillContradictions = (target: Target): Flaw[] => [...eventFlaws(target), ...receiptFlaws(target)];
