// This module defines what the demo runs: a drill and two faults, and the registry that holds them.

import type { Verdict } from '../evidence/record.js';
import { type NodeName, PAGES_FILE, type Plan, SERVICE_SCRIPT, urlOf } from './service-control.js';

export interface Step {
  target: string;
  expected: Verdict;
  introduction: string;
}

interface Experiment extends Step {
  node: NodeName;
  inject: string;
  restore: string;
  /** Is 1 while the node is well. */
  metric: string;
  hypothesis: string;
  slaSeconds: number;
}

export const DRILL: Step = {
  target: 'demo-pager',
  expected: 'PASS',
  introduction: 'Send one marked alert down the paging route, and break nothing. Does it reach the pager?',
};

export const EXPERIMENTS: Experiment[] = [
  {
    target: 'demo-killed-node',
    node: 'node-b',
    inject: 'kill',
    restore: 'start',
    metric: 'up',
    hypothesis: 'With node b killed, its probe turns, NodeDown fires and users notice nothing.',
    slaSeconds: 10,
    expected: 'PASS',
    introduction: 'Kill node b. The rule NodeDown should fire, and node a should carry the traffic.',
  },
  {
    target: 'demo-drained-node',
    node: 'node-a',
    inject: 'drain',
    restore: 'undrain',
    metric: 'node_serving',
    hypothesis: 'With node a drained, its probe turns, NodeDown fires and users notice nothing.',
    slaSeconds: 5,
    expected: 'FAIL',
    introduction:
      'Drain node a, as a forgotten deploy would: it stays alive and serves nobody. NodeDown passed the scan, and ' +
      'has just fired. Will anyone be told this time?',
  },
];

export function registryFor(plan: Plan): object {
  const action = (verb: string, node: NodeName): object => ({
    name: `${verb}-${node}`,
    run: [process.execPath, SERVICE_SCRIPT, verb, node],
  });
  const [prometheus, alertmanager] = [urlOf(plan, 'prometheus'), urlOf(plan, 'alertmanager')];
  const optIn = { enabled: true, owner_signoff: true };
  const drill = {
    id: DRILL.target,
    ...optIn,
    system: 'paging',
    hypothesis: 'An alert of the severity "page" reaches the pager.',
    drill: { type: 'alert', url: alertmanager, labels: { severity: 'page' } },
    rule_source: { type: 'prometheus', url: prometheus },
    alert_source: { type: 'webhook', path: PAGES_FILE },
    alert_sla_seconds: 10,
  };
  const faults = EXPERIMENTS.map(({ target, node, inject, restore, metric, hypothesis, slaSeconds }) => ({
    id: target,
    ...optIn,
    system: 'proxy',
    hypothesis,
    inject: action(inject, node),
    restore: action(restore, node),
    files: [],
    probe: { type: 'prometheus', url: prometheus, query: `${metric}{node="${node}"}` },
    service_probe: { type: 'http', url: urlOf(plan, 'balancer') },
    alert_source: { type: 'alertmanager', url: alertmanager, match: { alertname: 'NodeDown', node } },
    expects_failover: true,
    detect_sla_seconds: slaSeconds,
    alert_sla_seconds: slaSeconds,
    max_duration_seconds: 30,
  }));
  return {
    version: 1,
    defaults: {
      env: 'staging',
      owner: 'platform-team',
      blast_radius: 'trivial',
      business_hours_only: false,
      poll_interval_seconds: 0.5,
      late_grace_seconds: 1,
      restore_timeout_seconds: 30,
    },
    targets: [drill, ...faults],
  };
}
