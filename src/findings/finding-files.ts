// This module writes a finding as Markdown with front matter, and reads back the fields that people edit.
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import type { Damage } from '../evidence/audit-lines.js';
import { checkRecord } from '../evidence/consistency.js';
import type { RunRecord } from '../evidence/record.js';
import { readRecords } from '../evidence/records.js';
import { decodeText } from '../platform/decode.js';
import { createFile, listFolder } from '../platform/files.js';
import { fromRoot, type Root } from '../platform/root.js';
import { escapeMarkdown } from '../shared/markup.js';
import { oneLine } from '../shared/text.js';
import { followFindings, repeatedBy } from './causes.js';
import type { FiledFinding, Finding } from './finding-text.js';

const SUBJECT = 'resilience:';

function frontMatter(finding: Finding): string {
  const fields = {
    schema_version: 1,
    id: finding.id,
    agent: 'smith',
    timestamp: finding.timestamp,
    severity: finding.severity,
    domain: '7 — Security Operations',
    subject: SUBJECT + finding.target,
    owner: oneLine(finding.owner),
    status: 'open',
    evidence: [{ system: 'smith-run-record', url: finding.evidence.url, note: oneLine(finding.evidence.note) }],
    suggested_next: finding.suggested_next,
  };
  // Quotes whatever an older parser would take for a date or a boolean.
  return stringify(fields, { compat: 'yaml-1.1', lineWidth: 0 });
}

function body({ what, why, actions }: Finding): string {
  const blocks = [
    '## What',
    escapeMarkdown(what.summary),
    what.observations.map((sentence) => `- ${escapeMarkdown(sentence)}`).join('\n'),
    `Hypothesis: ${escapeMarkdown(what.hypothesis)}`,
    '## Why it matters',
    ...why.map(escapeMarkdown),
    '## Recommended action',
    actions.map((action, index) => `${index + 1}. ${escapeMarkdown(action)}`).join('\n'),
  ];
  return blocks.join('\n\n');
}

/** Returns the path from the root. A file that is already there stays as it is, with whatever people added. */
export function writeFinding(root: Root, finding: Finding): string {
  mkdirSync(root.findings, { recursive: true });
  const file = join(root.findings, `${finding.id}.md`);
  createFile(file, `---\n${frontMatter(finding)}---\n\n${body(finding)}\n`);
  return fromRoot(root, file);
}

export const isFindingName = (name: string): boolean => /^[\d-]{10}-smith-.*\.md$/.test(name);

/** Undefined unless it is valid YAML. */
export function frontMatterOf(text: string): Record<string, unknown> | undefined {
  try {
    const yaml = /^\s*--- *\r?\n(.*?)\r?\n--- *$/ms.exec(text)?.[1] ?? '';
    return (parse(yaml, { schema: 'failsafe', logLevel: 'error' }) as Record<string, unknown> | null) ?? undefined;
  } catch {
    return undefined;
  }
}

function fieldsOf(file: string): Record<string, unknown> | undefined {
  try {
    return frontMatterOf(decodeText(readFileSync(file), { fatal: false }));
  } catch {
    return undefined;
  }
}

/** Smith's findings, oldest first. Other agents' files in the folder are passed over. */
export function readFindings(root: Root): { findings: FiledFinding[]; damage: Damage[] } {
  const folder = fromRoot(root, root.findings);
  const findings: FiledFinding[] = [];
  const damage: Damage[] = [];
  for (const name of listFolder(root.findings).filter(isFindingName)) {
    const path = `${folder}/${name}`;
    const fields = fieldsOf(join(root.findings, name));
    const field = (key: string): string => (typeof fields?.[key] === 'string' ? fields[key].trim() : '');
    if (!field('subject').startsWith(SUBJECT) || Number.isNaN(Date.parse(field('timestamp')))) {
      damage.push({ path, problem: 'The front matter is not valid YAML with a subject and a timestamp.' });
      continue;
    }
    findings.push({
      id: name.slice(0, -'.md'.length),
      path,
      timestamp: field('timestamp'),
      severity: field('severity').toLowerCase(),
      target: field('subject').slice(SUBJECT.length),
      owner: field('owner'),
      status: field('status').toLowerCase() || 'open',
    });
  }
  return { findings: findings.sort((a, b) => Date.parse(a.timestamp) - Date.parse(b.timestamp)), damage };
}

/** A run that only repeats an open finding names that one, and so files none of its own. */
export function withOpenFinding(root: Root, judged: RunRecord): RunRecord {
  if (judged.finding_id === null) return judged;
  const { target } = judged;
  const filed = readFindings(root).findings.filter((finding) => finding.target === target);
  const runs = readRecords(root, { target }).records.filter(({ record }) => checkRecord(record).length === 0);
  const open = repeatedBy(judged, followFindings(filed, runs));
  // An id becomes a file's name, so one that only a record gives is not taken.
  return open?.path ? { ...judged, finding_id: open.id } : judged;
}
