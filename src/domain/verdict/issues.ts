// This module lists the rows of the verdict table: what each does to the verdict, and who hears of it.

import type { AbortReason, Rules } from '../timeline.js';

export const SEVERITIES = ['medium', 'high', 'critical'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** Who should take a finding next. Never Smith itself. */
export type RoutingSlug = 'niobe' | 'switch' | 'neo' | 'john-wick' | 'keymaker';

export type IssueKind =
  | AbortReason
  | 'probe_flapped'
  | 'alert_ended'
  | 'service_slowed'
  | 'detection_late'
  | 'detection_missing'
  | 'alert_late'
  | 'alert_missing'
  | 'resolve_late'
  | 'failover_broken'
  | 'restore_unconfirmed';

/** One row of the verdict table that a run matched. */
export interface Issue {
  kind: IssueKind;
  /** What the row does to the verdict. */
  effect: 'none' | 'fail' | 'abort';
  /** Null where the row raises no finding. */
  severity: Severity | null;
  route: RoutingSlug[];
  sentence: string;
}

type Row = Pick<Issue, 'effect' | 'severity' | 'route'>;

const STOPPED: Row = { effect: 'abort', severity: null, route: [] };

const TABLE: Record<IssueKind, Row> = {
  probe_flapped: { effect: 'none', severity: 'medium', route: ['niobe'] },
  alert_ended: { effect: 'none', severity: 'medium', route: ['niobe'] },
  service_slowed: { effect: 'none', severity: 'medium', route: ['niobe', 'switch'] },
  detection_late: { effect: 'fail', severity: 'medium', route: ['niobe'] },
  alert_late: { effect: 'fail', severity: 'medium', route: ['niobe'] },
  resolve_late: { effect: 'fail', severity: 'medium', route: ['niobe'] },
  detection_missing: { effect: 'fail', severity: 'high', route: ['niobe'] },
  alert_missing: { effect: 'fail', severity: 'high', route: ['niobe'] },
  failover_broken: { effect: 'fail', severity: 'high', route: ['niobe', 'switch'] },
  blast_radius_exceeded: { effect: 'abort', severity: 'high', route: ['niobe', 'switch'] },
  failed_open: { effect: 'abort', severity: 'critical', route: ['niobe', 'neo'] },
  oracle_lost: { effect: 'abort', severity: null, route: ['niobe'] },
  unhealthy_baseline: STOPPED,
  alert_already_firing: STOPPED,
  inject_failed: STOPPED,
  fault_not_effective: STOPPED,
  kill_switch: STOPPED,
  cancelled: STOPPED,
  blackout: STOPPED,
  timeout: STOPPED,
  interrupted: STOPPED,
  restore_unconfirmed: { effect: 'none', severity: 'critical', route: ['john-wick'] },
};

/** `severity` raises a row's own, where the evidence calls for it. */
export function issue(kind: IssueKind, sentence: string, severity?: Severity): Issue {
  return { kind, ...TABLE[kind], ...(severity && { severity }), sentence };
}

export function highestSeverity(issues: Issue[]): Severity | null {
  return SEVERITIES.findLast((severity) => issues.some((found) => found.severity === severity)) ?? null;
}

export function routingOf(issues: Issue[], rules: Rules): RoutingSlug[] {
  const agents = new Set(issues.filter((found) => found.severity).flatMap((found) => found.route));
  if (!rules.network_path) agents.delete('switch');
  if (agents.size > 0 && rules.attested_control) agents.add('keymaker');
  return [...agents];
}
