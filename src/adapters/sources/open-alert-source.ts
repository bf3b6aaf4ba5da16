import type { SourceSpec, Target } from '../../domain/target.js';
import type { AlertSource } from './contract.js';
import { type Context, findKind, unsupported } from './kind.js';
import { ALERT_SOURCES } from './kinds.js';
import { unknownFrom } from './unreadable.js';

export function openAlertSource(spec: SourceSpec, context: Context): AlertSource {
  const kind = findKind(ALERT_SOURCES, spec);
  return {
    type: spec.type,
    name: spec.type,
    shows: ['slack', 'splunk', 'opensearch', 'elasticsearch'].includes(spec.type) ? 'notices' : 'states',
    fastestPollSeconds: context.target.poll_interval_seconds,
    showsDelivery: kind?.showsDelivery ?? false,
    async read(sinceMs) {
      try {
        return { status: 'read', alerts: await (kind ?? unsupported()).read(spec, context, sinceMs) };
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
