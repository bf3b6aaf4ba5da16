// This module gives what a journal must know of a target's sources to be folded without them.

import type { Pinned } from '../../domain/journal/entries.js';
import type { Target } from '../../domain/target.js';
import { openSources } from './index.js';

export function factsOfSources(target: Target, home: string): Pick<Pinned, 'alert_sources' | 'caveats'> {
  const { probe, service, alerts } = openSources(target, home);
  return {
    alert_sources: alerts.map(({ name, showsDelivery, shows }) => ({ name, showsDelivery, shows })),
    caveats: [...new Set([...probe.caveats, ...service.caveats])],
  };
}
