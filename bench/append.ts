// This module measures an append to a short audit log and to a long one, since its cost must not grow with the log.

import { mkdirSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type AuditEvent, sealed } from '../src/evidence/audit-lines.js';
import { appendAudit } from '../src/evidence/audit-log.js';
import { rootAt } from '../src/platform/root.js';
import { medianOf, relative, type Row } from './figures.js';

const NOTE: AuditEvent = { event: 'concern', target: 'staging-proxy', problems: ['The approval names no approver.'] };

async function appendMs(lineCount: number): Promise<number> {
  const root = rootAt(await mkdtemp(join(tmpdir(), 'smith-append-')));
  try {
    mkdirSync(root.home, { recursive: true });
    let heads: string[] = [];
    const lines = Array.from({ length: lineCount }, (_, index) => {
      const { line, hash } = sealed(NOTE, `old:${index}`, heads);
      heads = [hash];
      return line;
    });
    writeFileSync(root.audit, lines.join(''));
    return await medianOf(51, async (index) => {
      const startedAt = performance.now();
      await appendAudit(root, NOTE, { key: `new:${index}` });
      return performance.now() - startedAt;
    });
  } finally {
    await rm(root.dir, { recursive: true, force: true });
  }
}

export async function measureAppend(): Promise<Row[]> {
  const [short, long] = [await appendMs(100), await appendMs(100_000)];
  return [relative('An append to an audit log of 100,000 lines, against one of 100', long, short, 2)];
}
