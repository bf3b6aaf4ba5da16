import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { type RunPlan, syntheticRegistry, syntheticRun } from '../../bench/synthetic-run.js';
import { appendAudit } from '../../src/evidence/audit-log.js';
import type { RunRecord } from '../../src/evidence/record.js';
import { writeRecord } from '../../src/evidence/records.js';
import { writeFinding } from '../../src/findings/finding-files.js';
import { findingOf } from '../../src/findings/finding-text.js';
import { type Root, rootAt } from '../../src/platform/root.js';
import { definitionHash } from '../../src/registry/definition.js';
import { loadRegistry } from '../../src/registry/registry.js';

export const HOSTILE = `<script>document.title="x"</script><img src=x onerror=alert(1)> ]]> & "q" 'a' [l](javascript:x) | *b* \`c\``;

const NOW = Date.now();
export const daysAgo = (days: number) => NOW - days * 86_400_000;

export function scratchRoot(...ids: string[]): Root {
  const root = rootAt(mkdtempSync(join(tmpdir(), 'smith-evidence-')));
  onTestFinished(() => rmSync(root.dir, { recursive: true, force: true }));
  mkdirSync(root.runs, { recursive: true });
  if (ids.length > 0) writeFileSync(root.registry, syntheticRegistry(ids));
  return root;
}

/** Stores a run as Smith does, and returns its record's file. */
export async function addRun(
  root: Root,
  target: string,
  days: number,
  plan: Partial<RunPlan> = {},
  more = (run: RunRecord) => run,
) {
  const entry = loadRegistry(root).targets.find(({ id }) => id === target);
  const run = syntheticRun({
    target,
    startedAt: daysAgo(days),
    definitionHash: entry && definitionHash(entry),
    ...plan,
  });
  const { record, ...stored } = writeRecord(root, more(run));
  const { run_id, verdict, restore_confirmed } = record;
  await appendAudit(root, { event: 'record', target, run_id, verdict, restore_confirmed, ...stored });
  const finding = findingOf(record, stored.path);
  if (finding) writeFinding(root, finding);
  return join(root.dir, stored.path);
}

export const UNCONFIRMED: Partial<RunPlan> = { alter: ({ restore }) => void (restore!.confirmed = false) };

export const edit = (file: string, change: (text: string) => string) =>
  writeFileSync(file, change(readFileSync(file, 'utf8')));

/** Calls a command in this process, and returns its exit code and what it printed. */
export function call<Options>(command: (options: Options) => number, root: Root, options: object = { json: true }) {
  let stdout = '';
  const write = vi.spyOn(process.stdout, 'write').mockImplementation((text) => Boolean((stdout += String(text))));
  try {
    const code = command({ root: root.dir, ...options } as Options);
    return { code, stdout, json: 'json' in options ? JSON.parse(stdout) : undefined };
  } finally {
    write.mockRestore();
  }
}

/** As `call`, for a command that reads a server. */
export async function callAsync<Options>(
  command: (options: Options) => Promise<number>,
  root: Root,
  options: object = { json: true },
) {
  let stdout = '';
  const write = vi.spyOn(process.stdout, 'write').mockImplementation((text) => Boolean((stdout += String(text))));
  const code = await command({ root: root.dir, ...options } as Options).finally(() => write.mockRestore());
  return { code, stdout, json: 'json' in options ? JSON.parse(stdout) : undefined };
}

export const baseRecord = (target: string) => ({
  target,
  env: 'staging',
  system: 'proxy',
  timestamp: '2026-01-05T15:00:00Z',
  hypothesis: 'It is noticed.',
  baseline: [{ status: 'up', latency_ms: 4, checked_at: '2026-01-05T15:00:00Z' }],
  inject_action: 'stop-node-b',
  restore_action: 'start-node-b',
  probe_transitions: [],
  detection: { fired: true, within_sla: true },
  alert: { fired: true, within_sla: true, source: 'alertmanager' },
  failover: { claimed: true, held: true },
  verdict: 'PASS',
  abort_reason: null,
  restore_confirmed: true,
});
