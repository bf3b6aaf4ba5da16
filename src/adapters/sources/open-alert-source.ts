// This module opens an alert source of any kind. It turns every failure into `unknown`, and lets no source's text out.

import type { SeenAlert } from '../../domain/readings.js';
import type { SourceSpec, Target } from '../../domain/target.js';
import { oneLine } from '../../domain/text.js';
import type { FoundAlert } from './alert-kind.js';
import type { AlertSource } from './contract.js';
import { type Context, findKind, unsupported } from './kind.js';
import { ALERT_SOURCES } from './kinds.js';
import { isInSight, withEndings } from './notices.js';
import { unknownFrom } from './unreadable.js';

function withoutText(found: FoundAlert): SeenAlert {
  const kept = Object.entries(found).filter(([key, value]) => !['said', 'about'].includes(key) && value !== undefined);
  return Object.fromEntries(kept) as unknown as SeenAlert;
}

function annotated(notices: FoundAlert[], spec: SourceSpec, { id, alert_source }: Target): FoundAlert[] {
  const ofStates = alert_source.filter((other) => findKind(ALERT_SOURCES, other)?.shows === 'states');
  const isUnseen = (notice: FoundAlert): boolean =>
    ofStates.length > 0 && !ofStates.some((other) => isInSight(notice, spec, other, id));
  return withEndings(notices).map((notice) => (isUnseen(notice) ? { ...notice, isOutOfSight: true } : notice));
}

export function openAlertSource(spec: SourceSpec, context: Context): AlertSource {
  const kind = findKind(ALERT_SOURCES, spec);
  const shows = kind?.shows ?? 'states';
  return {
    type: spec.type,
    name: typeof spec.name === 'string' ? oneLine(spec.name) : spec.type,
    shows,
    ...(typeof spec.lookback_seconds === 'number' && { lookbackSeconds: spec.lookback_seconds }),
    fastestPollSeconds: kind?.fastestPollSeconds?.(context) ?? context.target.poll_interval_seconds,
    showsDelivery: typeof spec.shows_delivery === 'boolean' ? spec.shows_delivery : (kind?.showsDelivery ?? false),
    async read(sinceMs) {
      try {
        const { alerts, skewMs } = await (kind ?? unsupported()).read(spec, context, sinceMs);
        const found = shows === 'notices' ? annotated(alerts, spec, context.target) : alerts;
        return { status: 'read', alerts: found.map(withoutText), ...(skewMs !== undefined && { skewMs }) };
      } catch (error) {
        return unknownFrom(error);
      }
    },
  };
}

/** Why one of a target's alert sources, though it can be read, cannot work for it. */
export async function alertSourceWarnings(target: Target, index: number, home: string): Promise<string[]> {
  const spec = target.alert_source[index];
  try {
    return (spec && (await findKind(ALERT_SOURCES, spec)?.warnings?.(spec, { target, home }))) ?? [];
  } catch (error) {
    return [`Its own settings could not be checked: it ${unknownFrom(error).detail}.`];
  }
}
