// This module merges findings, which people edit, and keeps each one's link to its record true when the record gets
// another number. Both sides' notes are kept. Two answers for one field, such as `status`, are for a person to settle.

import { mkdtempSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { frontMatterOf, isFindingName } from '../evidence/findings.js';
import { stemOf } from '../evidence/record-hash.js';
import { withoutWindowsMarks } from '../files/digest.js';
import { discardFile, readText } from '../files/files.js';
import { git, pastVersions } from '../git/git.js';
import { fromRoot, localFolder, type Root } from '../root/root.js';
import type { Changes, Conflict } from './conflicts.js';
import type { MergedRecords } from './records.js';

const STATUS = /^status:.*$/m;
const AS_WRITTEN = /^status: open$/m;

export const isFindingPath = (root: Root, path: string): boolean =>
  path === `${fromRoot(root, root.findings)}/${basename(path)}` && isFindingName(basename(path));

const linkedTo = (record: string | undefined, finding: string): string =>
  finding.replace(/(?<=\burl:\s*['"]?)[^\s'"]+\.json/g, (url) =>
    record !== undefined && stemOf(url) === stemOf(record) ? record : url,
  );

/** Sides with no common version, as after a squash, both began as `open`. So the other status is the edit. */
const withStatusOf = (other: string, text: string): string =>
  text.replace(AS_WRITTEN, (open) => STATUS.exec(other)?.[0] ?? open);

function keepingBoth(root: Root, texts: string[]): string | undefined {
  const folder = mkdtempSync(join(localFolder(root), 'merge-'));
  try {
    const files = texts.map((text, index) => {
      writeFileSync(join(folder, String(index)), text);
      return join(folder, String(index));
    });
    return git(root, ['merge-file', '--stdout', '--union', ...files]);
  } finally {
    discardFile(folder);
  }
}

function resolved(root: Root, conflict: Conflict, record: string | undefined): string | undefined {
  const [ours, base, theirs] = [conflict.ours, conflict.base, conflict.theirs].map(
    (text) => text && linkedTo(record, withoutWindowsMarks(text)),
  );
  if (!ours || !theirs) return ours ?? theirs;
  const texts = base ? [ours, base, theirs] : [withStatusOf(theirs, ours), '', withStatusOf(ours, theirs)];
  const merged = keepingBoth(root, texts);
  return merged !== undefined && frontMatterOf(merged) ? merged : undefined;
}

export function mergeFindings(
  root: Root,
  conflicts: Map<string, Conflict>,
  { pathsByFinding, fetched }: MergedRecords,
): { changes: Changes; unresolved: string[] } {
  const changes: Changes = new Map();
  const unresolved: string[] = [];
  for (const [path, conflict] of conflicts) {
    if (!isFindingPath(root, path)) continue;
    const working = readText(join(root.dir, path)) ?? '';
    const isSettledByHand = working !== '' && !/^<{7}/m.test(working);
    const record = pathsByFinding.get(basename(path, '.md'));
    const text = isSettledByHand ? linkedTo(record, working) : resolved(root, conflict, record);
    if (text === undefined) unresolved.push(path);
    else changes.set(path, text);
  }
  for (const [id, record] of pathsByFinding) {
    const path = `${fromRoot(root, root.findings)}/${id}.md`;
    if (conflicts.has(path) || !isFindingPath(root, path)) continue;
    const working = readText(join(root.dir, path));
    const [text] = working === undefined && fetched.includes(record) ? pastVersions(root, path) : [working];
    if (text !== undefined && linkedTo(record, text) !== working) changes.set(path, linkedTo(record, text));
  }
  return { changes, unresolved };
}
