// This module names the processes of the demo's service and their ports, and starts and kills them.

import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readOwnJson, replaceFile } from '../platform/files.js';
import { packagePath } from '../platform/own-folders.js';
import { LOOPBACK } from '../platform/ports.js';
import { identify, type ProcessId, signalGroup, stateOf } from '../platform/processes.js';
import { SmithError } from '../shared/errors.js';

export const NODES = ['node-a', 'node-b'] as const;
export type NodeName = (typeof NODES)[number];

export const PARTS = [...NODES, 'balancer', 'alertmanager', 'prometheus'] as const;
export type PartName = (typeof PARTS)[number];

/** What every process of the demo's service knows. They all run in the registry's folder. */
export interface Plan {
  ports: Record<PartName, number>;
  /** The demo itself. Its service never outlives it. */
  owner: ProcessId;
}

export const PLAN_FILE = 'plan.json';
export const PAGES_FILE = 'pages.jsonl';

export const readPlan = (): Plan => JSON.parse(readFileSync(PLAN_FILE, 'utf8')) as Plan;

const pidFile = (home: string, name: string): string => join(home, `${name}.pid`);

export const urlOf = (plan: Plan, name: PartName): string => `http://${LOOPBACK}:${plan.ports[name]}/`;

/** The status of the answer, or undefined when there is none. */
export async function statusFrom(url: string, method = 'GET', body?: string): Promise<number | undefined> {
  try {
    const response = await fetch(url, { method, body, signal: AbortSignal.timeout(2000) });
    await response.arrayBuffer();
    return response.status;
  } catch {
    return undefined;
  }
}

const START_TIMEOUT_MS = 30_000;

export const SERVICE_SCRIPT = packagePath('dist', 'demo-service.js');

/** Starts one part of the service as a daemon, unless it is running. */
export function startPart(home: string, name: string): void {
  const known = readOwnJson<ProcessId>(pidFile(home, name));
  if (known && stateOf(known) === 'running') return;
  const child = spawn(process.execPath, [SERVICE_SCRIPT, 'serve', name], {
    cwd: home,
    env: {},
    detached: true,
    stdio: 'ignore',
  });
  child.unref();
  if (child.pid) replaceFile(pidFile(home, name), JSON.stringify(identify(child.pid)), { durable: false });
}

export function killPart(home: string, name: string): void {
  const known = readOwnJson<ProcessId>(pidFile(home, name));
  if (known) signalGroup(known, 'SIGKILL');
}

export async function untilStarted(name: string, isReady: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await isReady())) {
    if (Date.now() > deadline) throw new SmithError(`The demo's ${name} did not start. Try again.`);
    await sleep(50);
  }
}
