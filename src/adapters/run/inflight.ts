import { lstatSync, rmSync } from 'node:fs';
import { iso, oneLine } from '../../domain/text.js';
import { createFile, readOwnJson } from '../files/files.js';
import type { Root } from '../root/root.js';

/** While this file exists, a fault may be live. */
export interface Inflight {
  target: string;
  run_id: string;
  started_at: string;
}

/** A file that cannot be understood still means that a fault may be live. */
export function readInflight(root: Root): Inflight | undefined {
  const stats = lstatSync(root.inflight, { throwIfNoEntry: false });
  if (!stats) return undefined;
  const saved = readOwnJson<Partial<Record<keyof Inflight, unknown>> | null>(root.inflight);
  if (saved === undefined && !lstatSync(root.inflight, { throwIfNoEntry: false })) return undefined;
  const field = (name: keyof Inflight, fallback: string): string => {
    const value = saved?.[name];
    return typeof value === 'string' ? oneLine(value) : fallback;
  };
  return {
    target: field('target', 'unknown'),
    run_id: field('run_id', 'unknown'),
    started_at: field('started_at', iso(stats.mtimeMs)),
  };
}

/** False if the file exists: the last word on "one experiment at a time", whatever engines are about. */
export function markInflight(root: Root, target: string, runId: string): boolean {
  const inflight: Inflight = { target, run_id: runId, started_at: iso(Date.now()) };
  return createFile(root.inflight, `${JSON.stringify(inflight, null, 2)}\n`);
}

export function clearInflight(root: Root, runId: string): void {
  if (readInflight(root)?.run_id === runId) rmSync(root.inflight, { force: true });
}
