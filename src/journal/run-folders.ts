// This module says where runs are kept: in the root, which every worker sees, and in this user's state folder, which
// outlives a clean, a rename or a fresh clone. Each holds `runs/<run id>/`, and `open/<run id>` while a run needs care.

import { execFileSync } from 'node:child_process';
import {
  accessSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  openSync,
  readlinkSync,
  rmSync,
  statSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { sha256 } from '../platform/digest.js';
import { namelessUserVariables } from '../platform/environment.js';
import { orNothing, readHead, readOwnJson, replaceFile } from '../platform/files.js';
import { fromRoot, type Root, rootAt } from '../platform/root.js';
import { errorCode } from '../shared/errors.js';
import { iso, oneLine } from '../shared/text.js';

/** Ids can come from Temporal's UI, so they are escaped into one plain folder name. */
const folderName = (runId: string): string => encodeURIComponent(runId).replaceAll('.', '%2E');

export const runFolder = (store: string, runId: string): string => join(store, 'runs', folderName(runId));
export const journalPath = (store: string, runId: string): string => join(runFolder(store, runId), 'journal.jsonl');
export const openMarker = (store: string, runId: string): string => join(store, 'open', folderName(runId));

function accessError(folder: string, mode: number): unknown {
  try {
    return accessSync(folder, mode | constants.X_OK);
  } catch (error) {
    return error;
  }
}

const LAST_ID = 'installation-id';

const idIn = (file: string): string | undefined =>
  /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/.exec(readHead(file, 1024))?.[0];

function storeOfPath(root: Root): string | undefined {
  const named = process.env.XDG_STATE_HOME ?? '';
  const home = isAbsolute(named)
    ? named
    : orNothing(() => join(namelessUserVariables().HOME ?? homedir(), '.local', 'state'));
  return home && join(home, 'smith', `path-${sha256(root.dir).slice(0, 32)}`);
}

/**
 * The installation's own comes first. The one for the root's path holds the runs from before it had an id. Last is that
 * of the id which the path's last run had, since a clean removes an id that was never committed.
 */
export function stateStores(root: Root): string[] {
  const ofPath = storeOfPath(root);
  if (!ofPath) return [];
  const storeNamedIn = (file: string): string[] => [idIn(file) ?? []].flat().map((id) => join(dirname(ofPath), id));
  return [...new Set([...storeNamedIn(root.installation), ofPath, ...storeNamedIn(join(ofPath, LAST_ID))])];
}

/** What is lost while this user's state folder cannot take a run; undefined if it can. It writes nothing. */
export function stateFolderWarning(root: Root): string | undefined {
  let [folder] = stateStores(root);
  while (folder && !existsSync(folder)) folder = dirname(folder);
  // The slash makes it fail for a file.
  if (folder && !accessError(`${folder}/`, constants.W_OK)) return undefined;
  return 'The state folder cannot be written, so another checkout, or this one after "git clean", would not see a live fault. Set XDG_STATE_HOME to a folder that lasts.';
}

/** Notes, outside the root, which id a run at this path is kept under. */
export function rememberId(root: Root): void {
  const [ofPath, id] = [storeOfPath(root), idIn(root.installation)];
  if (!ofPath || id === idIn(join(ofPath, LAST_ID))) return;
  mkdirSync(ofPath, { recursive: true, mode: 0o700 });
  replaceFile(join(ofPath, LAST_ID), id ?? '');
}

const openedRoots = new Map<string, number | undefined>();

/**
 * Where a root is now. Linux can say where a folder went, if this process had asked before it was renamed. A run stays with
 * the folder that has its journal, even once a fresh clone has taken that folder's place.
 */
export function rootNow(root: Root, runId?: string): Root {
  if (openedRoots.get(root.dir) === undefined)
    openedRoots.set(
      root.dir,
      orNothing(() => openSync(root.dir, 'r')),
    );
  const hasRun = ({ local }: Root): boolean => runId === undefined || existsSync(journalPath(local, runId));
  const isThere = existsSync(root.registry);
  if (isThere && hasRun(root)) return root;
  const moved = orNothing(() => rootAt(readlinkSync(`/proc/self/fd/${openedRoots.get(root.dir)}`)));
  return moved && existsSync(moved.registry) && (!isThere || hasRun(moved)) ? moved : root;
}

/** Why this user cannot see the root's runs; undefined if they can. */
export function privateFilesProblem(root: Root): string | undefined {
  if (errorCode(accessError(root.local, constants.R_OK)) !== 'EACCES') return undefined;
  const uid = String(orNothing(() => statSync(root.local).uid));
  const owner = orNothing(() => execFileSync('id', ['-nu', uid], { encoding: 'utf8', stdio: 'pipe' }).trim());
  return `This user may not read ${fromRoot(root, root.local)}/, which holds the state of runs. Run Smith as its owner, ${owner ?? `uid ${uid}`}.`;
}

// `.inflight` shows people and other programs that a fault may be live. Smith goes by the journal wherever there is
// one.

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
