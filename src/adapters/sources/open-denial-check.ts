// This module opens a `must_deny` check: it turns every failure into `unknown`, and bounds the requests that wait.

import type { Denial } from '../../domain/readings.js';
import type { SourceSpec } from '../../domain/target.js';
import type { DenialCheck } from './contract.js';
import { type UnderFault, unsure } from './denial.js';
import { type Context, findKind, unsupported } from './kind.js';
import { DENIAL_CHECKS } from './kinds.js';
import { unknownFrom } from './unreadable.js';

export function openDenialCheck(spec: SourceSpec, context: Context): DenialCheck {
  let waiting = 0;
  async function read(fault?: UnderFault): Promise<Denial> {
    const kind = findKind(DENIAL_CHECKS, spec) ?? unsupported();
    if (waiting >= kind.mostWaiting) {
      return unsure(`has ${waiting} requests waiting for an answer; raise service_poll_interval_seconds`);
    }
    waiting++;
    return kind.read(spec, context, fault).finally(() => waiting--);
  }
  return {
    name: 'name' in spec && typeof spec.name === 'string' ? spec.name : spec.type,
    readBaseline: () => read().catch(unknownFrom),
    // With no `how`, whatever came would be judged as leniently as a baseline.
    read: (baseline, giveUp) => read({ baseline: { how: 'answered', ...baseline }, giveUp }).catch(unknownFrom),
  };
}
