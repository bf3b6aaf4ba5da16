// This module defines a target, and its card: the part of it that may be shown, since it holds no address or command.
export type Env = 'staging' | 'prod';
export type BlastRadius = 'trivial' | 'low' | 'medium' | 'high';
export type Weekday = 'mon' | 'tue' | 'wed' | 'thu' | 'fri' | 'sat' | 'sun';

import type { RuleSource } from '../rules/engines/engine.js';

export interface Action {
  name: string;
  run: string[];
  timeout_seconds?: number;
  /** Names of the variables that the action is given. */
  env: string[];
}

/** A probe's or alert source's settings, as plain JSON. Only its adapter knows the other keys. */
export interface SourceSpec {
  type: string;
  [key: string]: unknown;
}

/** A built-in fault's settings, as plain JSON. Only its kind knows the other keys. */
export interface FaultSpec {
  type: string;
  name?: string;
  via?: { ssh?: string; ssh_config?: string; sudo?: boolean };
  timeout_seconds?: number;
  env?: string[];
  [key: string]: unknown;
}

/** A drill's settings, as plain JSON. Only its kind knows the other keys. */
export type DrillSpec = SourceSpec;

/** A name stands for that entry of the target's `snapshot_source`. */
export type ProbeSpec = string | SourceSpec;

export interface BusinessHours {
  days: Weekday[];
  /** HH:MM. */
  start: string;
  end: string;
}

/** The part of a definition that is safe to show, record and put in Temporal's history. */
export interface TargetSettings {
  id: string;
  system: string;
  env: Env;
  enabled: boolean;
  owner: string;
  owner_signoff: boolean;
  hypothesis: string;
  blast_radius: BlastRadius;
  expects_failover: boolean;
  /** 0 for a drill, which has no probe. */
  detect_sla_seconds: number;
  alert_sla_seconds: number;
  /** Absent where the target does not claim that its alert clears. */
  resolve_sla_seconds?: number;
  max_duration_seconds: number;
  /** The service's p95 latency that is acceptable under the fault. Absent where the target states none. */
  max_latency_ms?: number;
  staging_twin?: string;
  baseline_samples: number;
  poll_interval_seconds: number;
  service_poll_interval_seconds: number;
  abort_threshold: 'degraded' | 'down';
  failover_tolerance_seconds: number;
  late_grace_seconds: number;
  min_hold_seconds: number;
  restore_timeout_seconds: number;
  failsafe_seconds: number;
  host_independent: boolean;
  /** Where it runs. Absent means on control's own workers. */
  zone?: string;
  max_sample_age_seconds: number;
  cooldown_seconds: number;
  business_hours_only: boolean;
  timezone: string;
  business_hours: BusinessHours;
  approval_timeout_seconds: number;
  /** Absent means anyone. */
  approvers?: string[];
  signed_approval?: boolean;
  /** In lower case. */
  tags?: string[];
  staging_pass_max_age_days?: number;
  project: string;
  network_path: boolean;
  /** A list only where there are several, so that one is stored and hashed as it always was. */
  attested_control?: string | string[];
  schedule?: { cron: string; timezone: string };
  retest_days: number;
  /** How a built-in fault ends when Smith cannot end it, as a phrase. */
  fault_expiry?: string;
  /** Of a drill that goes straight to the routes, and sets off no rule. */
  skips_rule?: true;
}

/** A registry entry with every default filled in. It holds addresses and command lines, so it stays on the worker. */
export interface Target extends TargetSettings {
  /** With this, the three actions are derived from it. */
  fault?: FaultSpec;
  /** In place of a fault. Such a target has no `probe`, and need have no `service_probe`. */
  drill?: DrillSpec;
  /** The owner's word that a drill's events, which cannot be undone, do no harm. */
  harmless?: true;
  inject: Action;
  restore: Action;
  fault_check?: Action;
  /** What its programs need, from the registry's folder. Absent means that Smith guesses. */
  files?: string[];
  snapshot_source?: SourceSpec;
  /** Who evaluates its rules, if not the Prometheus of its probe. */
  rule_source?: RuleSource;
  probe?: ProbeSpec;
  service_probe?: ProbeSpec;
  must_deny?: SourceSpec[];
  alert_source: SourceSpec[];
}

/** A target with each action and source reduced to its name. */
export interface TargetCard extends TargetSettings {
  /** Its type, if the target is a drill. */
  drill?: string;
  inject_action: string;
  restore_action: string;
  fault_check_action: string | null;
  probe_type: string;
  service_probe_type: string;
  must_deny_type: string | null;
  alert_sources: string[];
}

const probeType = (probe: ProbeSpec | undefined): string =>
  typeof probe === 'string' ? 'snapshot' : (probe?.type ?? 'none');

/** The controls that a target, or the rules of a record, name. */
export const controlsOf = (source: { attested_control?: string | string[] | null }): string[] =>
  [source.attested_control ?? []].flat();

/** What screens and records call a source. */
export const nameOf = ({ name, type }: SourceSpec): string => (typeof name === 'string' ? name : type);

/** A target without what was derived from its `fault` or `drill`, which is Smith's own and may differ between releases. */
export function asWritten(target: Target): Partial<Target> {
  const { inject, restore, fault_check, fault_expiry, skips_rule, ...written } = target;
  return (target.fault ?? target.drill) ? written : target;
}

export function cardOf(target: Target): TargetCard {
  const {
    fault,
    drill,
    inject,
    restore,
    fault_check,
    files,
    snapshot_source,
    rule_source,
    probe,
    service_probe,
    must_deny,
    alert_source,
    ...settings
  } = target;
  const { max_latency_ms } = typeof service_probe === 'string' ? settings : (service_probe ?? settings);
  return {
    // A limit on each answer is a limit on their p95 too.
    ...(typeof max_latency_ms === 'number' && { max_latency_ms }),
    ...settings,
    ...(drill && { drill: drill.type }),
    inject_action: inject.name,
    restore_action: restore.name,
    fault_check_action: fault_check?.name ?? null,
    probe_type: probeType(probe),
    service_probe_type: probeType(service_probe),
    must_deny_type: must_deny?.map(({ type }) => type).join(', ') ?? null,
    alert_sources: alert_source.map(nameOf),
  };
}
