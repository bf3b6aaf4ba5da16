// This module stores quarantines, and proposals for them. There is one file a target, outside `.local/`, so that
// clearing the engine's data lifts no quarantine.
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createFile, listFolder, readText, replaceFile } from '../platform/files.js';
import { fromRoot, type Root } from '../platform/root.js';
import { EXIT, SmithError } from '../shared/errors.js';

export interface Quarantine {
  target: string;
  state: 'proposed' | 'quarantined';
  reason: string;
  /** The clone that proposed it, or the person who approved it. */
  by: string;
  since: string;
  /** What the investigator gathered, one sentence each. */
  evidence: string[];
}

const folderOf = (root: Root): string => join(root.home, 'quarantine');
const pathOf = (root: Root, targetId: string): string => join(folderOf(root), `${encodeURIComponent(targetId)}.json`);
const textOf = (quarantine: Quarantine): string => `${JSON.stringify(quarantine, null, 2)}\n`;

function parse(target: string, text: string): Quarantine {
  const { state, reason, by, since, evidence } = JSON.parse(text) as Record<string, unknown>;
  if (state !== 'proposed' && state !== 'quarantined') throw new TypeError('Unknown state.');
  if (typeof reason !== 'string' || typeof by !== 'string' || typeof since !== 'string' || !Array.isArray(evidence)) {
    throw new TypeError('Missing field.');
  }
  return { target, state, reason, by, since, evidence: evidence.map(String) };
}

/** Throws if the state cannot be read, since that must refuse a run and not allow it. */
export function quarantineOf(root: Root, targetId: string): Quarantine | undefined {
  const path = pathOf(root, targetId);
  try {
    const text = readText(path);
    return text === undefined ? undefined : parse(targetId, text);
  } catch {
    throw new SmithError(
      `${fromRoot(root, path)} cannot be read, so ${targetId} counts as quarantined. Mend the file, or run ` +
        `"smith quarantine release ${targetId} --reason TEXT".`,
      EXIT.refused,
    );
  }
}

/** As `quarantineOf`, with an unreadable state given as the quarantine that it counts as. */
export function effectiveQuarantine(root: Root, target: string): Quarantine | undefined {
  try {
    return quarantineOf(root, target);
  } catch (error) {
    return { target, state: 'quarantined', reason: (error as SmithError).message, by: '', since: '', evidence: [] };
  }
}

export function listQuarantines(root: Root): Quarantine[] {
  return listFolder(folderOf(root))
    .filter((name) => name.endsWith('.json'))
    .sort()
    .flatMap((name) => effectiveQuarantine(root, name.slice(0, -'.json'.length)) ?? []);
}

/** False if the target has a proposal or a quarantine already, which is then left as it is. */
export function fileProposal(root: Root, proposal: Omit<Quarantine, 'state'>): boolean {
  mkdirSync(folderOf(root), { recursive: true });
  return createFile(pathOf(root, proposal.target), textOf({ ...proposal, state: 'proposed' }));
}

export function imposeQuarantine(root: Root, quarantine: Omit<Quarantine, 'state'>): void {
  replaceFile(pathOf(root, quarantine.target), textOf({ ...quarantine, state: 'quarantined' }));
}

export function liftQuarantine(root: Root, targetId: string): void {
  rmSync(pathOf(root, targetId), { force: true, recursive: true });
}
