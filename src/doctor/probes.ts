// This module reads a target's probes and `must_deny` checks as a baseline would, and says what would trouble a run.

import type { DenialCheck, Probe } from '../adapters/sources/contract.js';
import { isBarred } from '../adapters/sources/denial.js';
import type { Context, ProbeRole } from '../adapters/sources/kind.js';
import { probeWarnings, readsMonitoring } from '../adapters/sources/open-probe.js';
import { AT_BASELINE, ok, unreachable, warn, type CheckResult } from './check.js';
import { skewWarnings } from './clock.js';
import { spacingWarnings } from './timing.js';

export async function checkProbe(role: ProbeRole, probe: Probe, context: Context): Promise<CheckResult[]> {
  const { target } = context;
  const sample = await probe.read();
  if (sample.status === 'unknown') return [unreachable(`The source ${sample.detail}.`), ...probe.caveats.map(warn)];
  const [spacing, warnings] = await Promise.all([
    readsMonitoring(target[role]) ? spacingWarnings(role, probe, sample, target) : [],
    probeWarnings(role, context),
  ]);
  const why = sample.why ? `: it ${sample.why}` : '';
  return [
    sample.status === 'up' ? ok('It is up.') : warn(`It is ${sample.status}${why}. ${AT_BASELINE}`),
    ...[...skewWarnings(sample), ...spacing, ...probe.caveats, ...warnings].map(warn),
  ];
}

export async function checkDenial(check: DenialCheck): Promise<CheckResult[]> {
  const denial = await check.readBaseline();
  if (denial.status === 'unknown') return [unreachable(`The check ${denial.detail}. ${AT_BASELINE}`)];
  if (denial.status === 'through')
    return [warn(`It gets through with no fault at all (${denial.answer}). ${AT_BASELINE}`)];
  const doubt = isBarred(denial.reference?.how) ? ' A wrong host or port would look the same, so be sure of both.' : '';
  return [ok(`It is denied (${denial.answer}).${doubt}`)];
}
