import { hash } from 'node:crypto';
import { mkdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { TargetSettings } from '../../domain/target.js';
import { cacheFolder } from '../cache-folder.js';
import { readOwnJson, replaceFile } from '../files.js';
import type { Root } from '../root.js';
import { MAX_BYTES } from './decode.js';

/** The little of a registry that `smith status` shows. */
export interface Roster {
  targets: Pick<TargetSettings, 'id' | 'env' | 'enabled' | 'owner_signoff'>[];
  problems: string[];
}

/** Of the registry's bytes, and of this build: a bundled file's name holds a hash of the code that it loads. */
function fingerprint({ registry }: Root): string | undefined {
  try {
    const stats = statSync(registry);
    return stats.isFile() && stats.size <= MAX_BYTES
      ? `${hash('sha256', readFileSync(registry))} ${import.meta.url}`
      : undefined;
  } catch {
    return undefined;
  }
}

/** Loading the YAML parser and the schemas is most of `status`'s time, so the last answer is kept. No gate reads it. */
export async function readRoster(root: Root): Promise<Roster> {
  const path = join(cacheFolder(), 'roster.json');
  const key = fingerprint(root);
  const kept = readOwnJson<{ key: string; roster: Roster } | null>(path);
  if (key && kept?.key === key) return kept.roster;

  const { describeProblems, loadRegistry } = await import('./registry.js');
  const registry = loadRegistry(root);
  const targets = registry.targets.map(({ id, env, enabled, owner_signoff }) => ({ id, env, enabled, owner_signoff }));
  const roster = { targets, problems: describeProblems(registry) };
  try {
    mkdirSync(cacheFolder(), { recursive: true, mode: 0o700 });
    if (key && key === fingerprint(root)) replaceFile(path, JSON.stringify({ key, roster }), { durable: false });
  } catch {
    // The next call is only slower.
  }
  return roster;
}
