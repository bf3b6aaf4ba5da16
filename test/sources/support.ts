import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll } from 'vitest';
import type { Target } from '../../src/shared/target.js';
import { openSources } from '../../src/sources/open-sources.js';
import * as specs from '../../src/sources/source-kinds.js';

/** The registry's folder, one for each test file. */
export const home = mkdtempSync(join(tmpdir(), 'smith-sources-'));
afterAll(() => rmSync(home, { recursive: true, force: true, maxRetries: 5 }));

type Settings = Record<string, unknown>;

/** The target `proxy-1`. Its sources go through their schemas, as a registry's do. */
export function targetWith({ probe, service_probe, must_deny, alert_source, snapshot_source, ...rest }: Settings) {
  return {
    id: 'proxy-1',
    max_sample_age_seconds: 120,
    probe: specs.monitoringProbeSchema.parse(probe ?? 'node'),
    service_probe: specs.serviceProbeSchema.parse(service_probe ?? 'service'),
    must_deny: must_deny && [must_deny].flat().map((check) => specs.mustDenySchema.parse(check)),
    snapshot_source: snapshot_source && specs.snapshotSourceSchema.parse(snapshot_source),
    alert_source: [alert_source ?? { type: 'snapshot' }].flat().map((spec) => specs.alertSourceSchema.parse(spec)),
    ...rest,
  } as Target;
}

export const sourcesOf = (settings: Settings) => openSources(targetWith(settings), home);
export const readAlerts = (alert_source: Settings, sinceMs = 0) => sourcesOf({ alert_source }).alerts[0]!.read(sinceMs);

export async function statesOf(alertSource: Settings, sinceMs = 0) {
  const reading = await readAlerts(alertSource, sinceMs);
  return reading.status === 'read' ? reading.alerts.map((alert) => alert.state) : reading.detail;
}

export async function statesInDrill(alert_source: Settings, code: string) {
  const target = targetWith({ alert_source });
  const spec = target.alert_source[0]!;
  const { alerts } = await specs.alertKindOf(spec)!.read(spec, { target, home, code }, 0);
  return alerts.map((alert) => alert.state);
}

/** None of these is any monitor's word for firing. */
export const FOREIGN = fc.oneof(
  fc.constantFrom('ERROR', 'unknown', 'not firing', 'misfiring', 'inactive', 'flapping', 'constructor', 'true'),
  fc.constantFrom('Deploy finished', 'was restarted by ada', 'DatasourceError', 'ist ausgefallen', '[INFO] started'),
  fc.lorem(),
  fc.string({ unit: 'grapheme' }),
  fc.jsonValue({ maxDepth: 2 }),
);
export const RUNS = { seed: 20270105, numRuns: 40 };

/** Starts a server in a process group of its own, and returns the function that ends it. */
export function startProgram(program: string, args: string[], options: SpawnOptions = {}) {
  const child = spawn(program, args, { cwd: home, stdio: 'ignore', detached: true, ...options });
  const exited = once(child, 'exit');
  return async () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid!, 'SIGKILL');
    await exited;
  };
}

export async function callJson(method: string, url: string, body?: unknown) {
  const response = await fetch(url, {
    method,
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`${method} ${url}: ${await response.text()}`);
}
