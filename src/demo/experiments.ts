// This module defines the demo's two experiments, and the registry that holds them.
import type { Verdict } from '../domain/record.js';
import { SERVICE_SCRIPT } from './service/control.js';
import { type NodeName, type Plan, SNAPSHOT_FILE, TARGET_OF, urlOf } from './service/plan.js';

export interface Experiment {
  node: NodeName;
  inject: string;
  restore: string;
  hypothesis: string;
  slaSeconds: number;
  expected: Verdict;
  introduction: string;
}

export const EXPERIMENTS: Experiment[] = [
  {
    node: 'node-b',
    inject: 'kill',
    restore: 'start',
    hypothesis: 'With node b killed, its probe turns, the alert fires and users notice nothing.',
    slaSeconds: 10,
    expected: 'PASS',
    introduction: 'Kill node b. The monitor should notice, its alert should fire, and node a should carry the traffic.',
  },
  {
    node: 'node-a',
    inject: 'drain',
    restore: 'undrain',
    hypothesis: 'With node a drained, its probe turns, the alert fires and users notice nothing.',
    slaSeconds: 5,
    expected: 'FAIL',
    introduction:
      'Drain node a, as a forgotten deploy would: it stays alive and serves nobody. The alert rule only looks for ' +
      'nodes that are down. Will anyone be told?',
  },
];

export function registryFor(plan: Plan): object {
  const action = (verb: string, node: NodeName): object => ({
    name: `${verb}-${node}`,
    run: [process.execPath, SERVICE_SCRIPT, verb, node],
  });
  return {
    version: 1,
    defaults: {
      system: 'proxy',
      env: 'staging',
      owner: 'platform-team',
      blast_radius: 'trivial',
      business_hours_only: false,
      snapshot_source: { type: 'file', path: SNAPSHOT_FILE },
      service_probe: { type: 'http', url: urlOf(plan, 'balancer') },
      alert_source: { type: 'snapshot' },
      expects_failover: true,
      poll_interval_seconds: 1,
      late_grace_seconds: 1,
      max_duration_seconds: 30,
      restore_timeout_seconds: 30,
    },
    targets: EXPERIMENTS.map(({ node, inject, restore, hypothesis, slaSeconds }) => ({
      id: TARGET_OF[node],
      enabled: true,
      owner_signoff: true,
      hypothesis,
      inject: action(inject, node),
      restore: action(restore, node),
      probe: node,
      detect_sla_seconds: slaSeconds,
      alert_sla_seconds: slaSeconds,
    })),
  };
}
