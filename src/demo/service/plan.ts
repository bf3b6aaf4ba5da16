// This module holds what the processes of the demo's service share: their names, ports and files.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LOOPBACK } from '../../adapters/system/ports.js';
import type { ProcessId } from '../../adapters/system/processes.js';

export const NODES = ['node-a', 'node-b'] as const;
export type NodeName = (typeof NODES)[number];

/** What every process of the demo's service knows. They all run in the registry's folder. */
export interface Plan {
  ports: Record<NodeName | 'balancer', number>;
  /** The demo itself. Its service never outlives it. */
  owner: ProcessId;
}

export const PLAN_FILE = 'plan.json';
export const SNAPSHOT_FILE = 'health.json';

/** The target whose alert the monitor raises for each node. */
export const TARGET_OF: Record<NodeName, string> = { 'node-a': 'demo-drained-node', 'node-b': 'demo-killed-node' };

export const readPlan = (): Plan => JSON.parse(readFileSync(PLAN_FILE, 'utf8')) as Plan;

export const pidFile = (home: string, name: string): string => join(home, `${name}.pid`);

export const urlOf = (plan: Plan, name: keyof Plan['ports']): string => `http://${LOOPBACK}:${plan.ports[name]}/`;

/** The status of the answer, or undefined when there is none. */
export async function statusFrom(url: string, method = 'GET'): Promise<number | undefined> {
  try {
    const response = await fetch(url, { method, signal: AbortSignal.timeout(2000) });
    await response.arrayBuffer();
    return response.status;
  } catch {
    return undefined;
  }
}
