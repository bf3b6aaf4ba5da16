// This module makes up records and a registry in the real formats, so that tests and the benchmark can have thousands
// without running them.
import { judge } from '../src/claims/judge.js';
import type { Rules, Span, Timeline } from '../src/claims/timeline.js';
import type { RunRecord } from '../src/evidence/record.js';
import { findingId } from '../src/findings/finding-text.js';
import type { ProbeStatus } from '../src/shared/readings.js';
import { iso } from '../src/shared/text.js';

/** A made-up run. Times are seconds after the fault, and null is never. */
export interface RunPlan {
  target: string;
  startedAt: number;
  detectedAfter?: number | null;
  alertedAfter?: number | null;
  definitionHash?: string;
  /** Changes the timeline before it is judged. */
  alter?: (timeline: Timeline) => void;
}

const RULES: Rules = {
  version: 2,
  detect_sla_seconds: 30,
  alert_sla_seconds: 60,
  expects_failover: true,
  abort_threshold: 'degraded',
  failover_tolerance_seconds: 0,
  min_hold_seconds: 0,
  poll_interval_seconds: 1,
  service_poll_interval_seconds: 1,
  must_deny: false,
  network_path: false,
  attested_control: null,
};
const WATCH_SECONDS = 90;

export function spanOf(status: ProbeStatus, from: number, to: number): Span {
  const reads = Math.ceil((to - from) / 1000) + 1;
  return { status, from, to, sampled_from: from, sampled_to: to, reads, longest_pause_ms: 1000, longest_repeat_ms: 0 };
}

function timelineOf({ startedAt, detectedAfter = 4, alertedAfter = 9 }: RunPlan): Timeline {
  const at = (secondsAfterFault: number): number => startedAt + 4000 + secondsAfterFault * 1000;
  const endAt = at(Math.max(detectedAfter ?? WATCH_SECONDS, alertedAfter ?? WATCH_SECONDS) + 1);
  const seenAt = alertedAfter === null ? null : at(alertedAfter);
  return {
    inject_at: at(-0.2),
    fault_at: at(0),
    fault_sure_at: at(0),
    probe:
      detectedAfter === null
        ? [spanOf('up', at(0), endAt)]
        : [spanOf('up', at(0), at(detectedAfter - 0.1)), spanOf('down', at(detectedAfter), endAt)],
    service: [spanOf('up', at(0), endAt)],
    must_deny: [],
    denials: [],
    traffic: null,
    clock_steps: [],
    skews: [],
    caveats: [],
    alerts: [
      {
        source: 'snapshot',
        shows_delivery: false,
        seen_at: seenAt,
        began_at: seenAt,
        last_quiet_at: (seenAt ?? endAt) - 100,
        dismissed: [],
        lost: null,
        name: null,
        pages_nobody: false,
        ended_at: null,
      },
    ],
    stop: { reason: 'observed' },
    restore: {
      by: 'workflow',
      started_at: endAt,
      finished_at: endAt + 5000,
      attempts: 1,
      confirmed: true,
      witnessed: true,
    },
  };
}

/** A record of the shape and size that Smith writes, with the verdict that its timeline gives. */
export function syntheticRun(plan: RunPlan): RunRecord {
  const { target, startedAt, definitionHash = '' } = plan;
  const timeline = timelineOf(plan);
  plan.alter?.(timeline);
  const { issues, severity, suggested_next, ...results } = judge(timeline, RULES);
  const timestamp = iso(startedAt);
  return {
    schema_version: 2,
    run_id: `${target}-${startedAt}`,
    target,
    env: 'staging',
    system: 'proxy',
    owner: 'platform-team',
    project: 'proxy',
    blast_radius: 'trivial',
    timestamp,
    hypothesis: 'With node b stopped, its probe turns, the on-call alert fires and users notice nothing.',
    baseline: [0, 1, 2].map((second) => ({ status: 'up', latency_ms: 4, checked_at: iso(startedAt + second * 1000) })),
    inject_action: 'stop-node-b',
    restore_action: 'start-node-b',
    probe_transitions: timeline.probe.map(({ from, status }) => ({ at: iso(from), status, note: 'probe' })),
    ...results,
    requested_by: 'schedule',
    approved_by: null,
    announced: 'printed_only',
    definition_hash: definitionHash,
    restored_by: 'workflow',
    finding_id: severity && findingId(target, timestamp, startedAt.toString(16).slice(-6)),
    rules: RULES,
    timeline,
  };
}

/** A registry whose targets fit those runs. */
export function syntheticRegistry(ids: string[]): string {
  const entry = (id: string): string => `
  - id: ${id}
    system: proxy
    env: staging
    enabled: true
    owner: platform-team
    owner_signoff: true
    hypothesis: With node b stopped, its probe turns, the on-call alert fires and users notice nothing.
    blast_radius: trivial
    inject: { name: stop-node-b, run: [./node.sh, stop, b] }
    restore: { name: start-node-b, run: [./node.sh, start, b] }
    snapshot_source: { type: file, path: health.json }
    probe: node-b
    service_probe: proxy
    alert_source: { type: snapshot }
    expects_failover: true
    detect_sla_seconds: ${RULES.detect_sla_seconds}
    alert_sla_seconds: ${RULES.alert_sla_seconds}
    max_duration_seconds: 120`;
  return `version: 1\ntargets:${ids.map(entry).join('')}\n`;
}
