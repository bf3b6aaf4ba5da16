// This module warns of samples and settings whose timing would keep a run from proving anything.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Probe } from '../adapters/sources/contract.js';
import type { KnownSample, ProbeRole } from '../adapters/sources/kind.js';
import type { TargetSettings } from '../domain/target.js';
import { seconds } from '../domain/text.js';
import { repeatLimitMs } from '../domain/verdict/service.js';

const LONGEST_WATCH_MS = 15_000;
const QUICKEST_READ_MS = 200;

/** How far apart a monitor's samples may come before a run can prove nothing with them, and what follows. */
function limitFor(role: ProbeRole, target: TargetSettings): { ms: number; advice: string } {
  if (role === 'probe') {
    const sla = seconds(target.detect_sla_seconds);
    return {
      ms: target.detect_sla_seconds * 1000,
      advice: `so it can miss the detection SLA of ${sla}. Sample more often, or raise detect_sla_seconds.`,
    };
  }
  const ms = repeatLimitMs(target);
  const loss = target.expects_failover ? 'a run cannot prove failover' : 'the failsafe is blind, which ends a run';
  return {
    ms,
    advice: `and over ${seconds(ms / 1000)} ${loss}. Sample more often, or use a direct check.`,
  };
}

/** Watches for the monitor's next sample. If none comes, the age of the last is the least that the spacing can be. */
async function spacingMs(
  probe: Probe,
  { sampledAt: firstAt, skewMs = 0 }: KnownSample,
  limitMs: number,
): Promise<number> {
  const startedAt = Date.now();
  for (;;) {
    const watchedMs = Date.now() - startedAt;
    await sleep(Math.max(QUICKEST_READ_MS, watchedMs / 4));
    const ageMs = Date.now() + skewMs - firstAt;
    const sample = await probe.read();
    if (sample.status !== 'unknown' && sample.sampledAt > firstAt) return sample.sampledAt - firstAt;
    if (ageMs > limitMs || watchedMs > LONGEST_WATCH_MS) return ageMs;
  }
}

export async function spacingWarnings(
  role: ProbeRole,
  probe: Probe,
  first: KnownSample,
  target: TargetSettings,
): Promise<string[]> {
  const { ms, advice } = limitFor(role, target);
  const spacing = await spacingMs(probe, first, ms);
  return spacing > ms ? [`Its samples come ${seconds(spacing / 1000)} or more apart, ${advice}`] : [];
}

/** Settings that are valid, and still work against each other. */
export function settingWarnings(target: TargetSettings): string[] {
  const poll = target.poll_interval_seconds;
  const sla = Math.min(target.detect_sla_seconds, target.alert_sla_seconds);
  const confirming = poll * (target.baseline_samples - 1);
  const warnings = [
    poll >= sla &&
      `A poll every ${seconds(poll)} is too coarse to time an SLA of ${seconds(sla)}. Lower poll_interval_seconds.`,
    confirming >= target.restore_timeout_seconds &&
      `Confirming recovery takes ${seconds(confirming)} of samples, which restore_timeout_seconds does not allow.`,
    target.failover_tolerance_seconds >= target.max_duration_seconds &&
      'The failsafe can never trip, since failover_tolerance_seconds is no less than max_duration_seconds.',
  ];
  return warnings.filter((warning) => warning !== false);
}
