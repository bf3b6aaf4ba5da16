// This module keeps `.inflight`, which shows people and other programs that a fault may be live. Smith itself goes by
// the journal wherever there is one.

import { lstatSync, rmSync } from 'node:fs';
import { iso, oneLine } from '../../domain/text.js';
import { readOwnJson, replaceFile } from '../files/files.js';
import type { Root } from '../root/root.js';

const UNKNOWN = 'unknown';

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
    target: field('target', UNKNOWN),
    run_id: field('run_id', UNKNOWN),
    started_at: field('started_at', iso(stats.mtimeMs)),
  };
}

export function markInflight(root: Root, target: string, runId: string): void {
  const inflight: Inflight = { target, run_id: runId, started_at: iso(Date.now()) };
  replaceFile(root.inflight, `${JSON.stringify(inflight, null, 2)}\n`);
}

/** A file that names no run was cut short, and no other run can have been armed beside this one. */
export function clearInflight(root: Root, runId: string): void {
  if ([runId, UNKNOWN].includes(readInflight(root)?.run_id ?? '')) rmSync(root.inflight, { force: true });
}
