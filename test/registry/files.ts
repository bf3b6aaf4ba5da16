import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { type Root, rootAt } from '../../src/platform/root.js';
import { loadRegistry } from '../../src/registry/registry.js';

/** A root that holds these files and is removed after the test. */
export function rootWith(files: Record<string, string | Buffer> = {}): Root {
  const root = rootAt(mkdtempSync(join(tmpdir(), 'smith-config-')));
  onTestFinished(() => rmSync(root.dir, { recursive: true, force: true }));
  mkdirSync(root.home, { recursive: true });
  for (const [name, content] of Object.entries(files)) writeFileSync(join(root.home, name), content);
  return root;
}

const ENTRY = {
  id: 'proxy-a',
  system: 'proxy',
  env: 'staging',
  enabled: 'true',
  owner: 'platform',
  owner_signoff: 'true',
  hypothesis: 'Node b stops and nobody in Zürich notices.',
  blast_radius: 'trivial',
  inject: '{ name: stop, run: [./node.sh, stop] }',
  restore: '{ name: start, run: [./node.sh, start] }',
  snapshot_source: '{ type: file, path: health.json }',
  probe: 'node-b',
  service_probe: 'proxy',
  alert_source: '{ type: snapshot }',
  expects_failover: 'true',
  detect_sla_seconds: '30',
  alert_sla_seconds: '60',
  max_duration_seconds: '120',
};

/** Keys with their values as YAML source. Undefined leaves a key out. */
export type Typed = Record<string, string | undefined>;

/** One entry, a key a line. As the first of `registryOf`, its id is on line 2 and a new key on line 20. */
export function entry(changes: Typed = {}): string {
  const lines = Object.entries({ ...ENTRY, ...changes }).filter(([, value]) => value !== undefined);
  return `  - ${lines.map(([key, value]) => `${key}: ${value}`).join('\n    ')}\n`;
}

export const registryOf = (...entries: Typed[]) => `targets:\n${entries.map(entry).join('')}`;
export const read = (content: string | Buffer) => loadRegistry(rootWith({ 'registry.yaml': content }));

export function targetWith(changes: Typed = {}) {
  const { targets, ...rest } = read(registryOf(changes));
  if (!targets[0]) throw new Error(JSON.stringify(rest));
  return targets[0];
}
