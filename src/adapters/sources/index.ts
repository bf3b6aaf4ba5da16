// This module opens a target's sources. Nothing connects yet: each read makes its own connection and closes it.

import type { Target } from '../../domain/target.js';
import type { Sources } from './contract.js';
import { openAlertSource } from './open-alert-source.js';
import { openDenialCheck } from './open-denial-check.js';
import { openMonitoringProbe, openServiceProbe } from './open-probe.js';

export function openSources(target: Target, home: string): Sources {
  const context = { target, home };
  return {
    probe: openMonitoringProbe(context),
    service: openServiceProbe(context),
    mustDeny: (target.must_deny ?? []).map((spec) => openDenialCheck(spec, context)),
    alerts: target.alert_source.map((spec) => openAlertSource(spec, context)),
  };
}
