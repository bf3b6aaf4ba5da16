import { existsSync, lstatSync, mkdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sha256 } from '../files/digest.js';
import { createFile, discardFile, readOwnJson, replaceFile } from '../files/files.js';
import { localFolder, type Root } from '../root/root.js';
import type { Entries } from './entries.js';

type Name = keyof Entries;

/** These never change, so a process that has seen one keeps it: the restore goes on if the files are deleted. */
const FINAL: Name[] = ['host', 'injection', 'inject_ended', 'fault_at', 'stop', 'restore_at', 'undoing'];

/** Ids can come from Temporal's UI, so they are escaped into one plain folder name. */
export const folderName = (runId: string): string => encodeURIComponent(runId).replaceAll('.', '%2E');

/** The temporary folder is shared with other users, so one that somebody else could have filled is never used. */
function isPrivate(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return stats !== undefined && stats.isDirectory() && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0;
}

function orNothing<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}

/**
 * One run's private files. A full or read-only root must never stand in the way of a restore, so what cannot be
 * written there goes to the temporary folder, and failing that stays in this process's memory.
 */
export class RunFolder {
  readonly path: string;
  private readonly sparePath: string;
  private readonly remembered = new Map<Name, unknown>();

  constructor(
    readonly root: Root,
    readonly id: string,
  ) {
    this.path = join(root.local, 'runs', folderName(id));
    this.sparePath = join(tmpdir(), `smith-run-${sha256(this.path).slice(0, 24)}`);
  }

  read<N extends Name>(name: N): Entries[N] | undefined {
    if (this.remembered.has(name)) return this.remembered.get(name) as Entries[N];
    const file = this.copiesOf(`${name}.json`).at(-1);
    const value = file === undefined ? undefined : readOwnJson<Entries[N]>(file);
    if (value !== undefined && FINAL.includes(name)) this.remembered.set(name, value);
    return value;
  }

  has(name: Name): boolean {
    return this.read(name) !== undefined;
  }

  write<N extends Name>(name: N, value: Entries[N]): void {
    const file = `${name}.json`;
    const folder = this.inFirstWritable((path) =>
      replaceFile(join(path, file), JSON.stringify(value), { durable: false }),
    );
    if (folder) this.remembered.delete(name);
    else this.remembered.set(name, value);
    if (folder === this.path && isPrivate(this.sparePath)) discardFile(join(this.sparePath, file));
  }

  /** Writes an entry unless it exists, and says whether this call did. */
  claim<N extends Name>(name: N, value: Entries[N]): boolean {
    if (this.has(name)) return false;
    let won = true;
    const create = (path: string): void => {
      won = createFile(join(path, `${name}.json`), JSON.stringify(value), { durable: false });
    };
    if (!this.inFirstWritable(create)) this.remembered.set(name, value);
    return won;
  }

  /** The entry as it stands after a claim, whoever won. */
  settle<N extends Name>(name: N, value: Entries[N]): Entries[N] {
    return this.claim(name, value) ? value : (this.read(name) ?? value);
  }

  /** A claim that has to survive a power cut. It throws if the root cannot take it. */
  commit<N extends Name>(name: N, value: Entries[N]): boolean {
    return createFile(join(localFolder(this.root, 'runs', folderName(this.id)), `${name}.json`), JSON.stringify(value));
  }

  remove(name: Name): void {
    this.remembered.delete(name);
    for (const file of this.copiesOf(`${name}.json`)) discardFile(file);
  }

  /** The lease is a file's modification time, which a full disk can still change. */
  renewLease(): void {
    const now = new Date();
    this.inFirstWritable((path) => {
      if (!existsSync(join(path, 'lease'))) writeFileSync(join(path, 'lease'), '');
      utimesSync(join(path, 'lease'), now, now);
    });
  }

  /** A lease from the future, after the clock was set back, ages in both directions. */
  leaseAgeMs(): number {
    return Math.min(
      ...this.copiesOf('lease').map((file) => Math.abs(Date.now() - (orNothing(() => statSync(file).mtimeMs) ?? 0))),
    );
  }

  /** Where tickets for the restore's lock may be. */
  lockFolders(): string[] {
    return [this.path, ...(this.openSpare() ? [this.sparePath] : [])].map((path) => join(path, 'restore-lock'));
  }

  discardSpare(): void {
    if (isPrivate(this.sparePath)) discardFile(this.sparePath);
  }

  /** The spare's copy comes last: it exists only when it is the newer one. */
  private copiesOf(file: string): string[] {
    const folders = [this.path, ...(orNothing(() => isPrivate(this.sparePath)) ? [this.sparePath] : [])];
    return folders.map((path) => join(path, file)).filter((path) => existsSync(path));
  }

  private openSpare(): boolean {
    orNothing(() => mkdirSync(this.sparePath, { mode: 0o700 }));
    return orNothing(() => isPrivate(this.sparePath)) === true;
  }

  private inFirstWritable(write: (folder: string) => void): string | undefined {
    const attempt = (path: string): string | undefined =>
      orNothing(() => {
        write(path);
        return path;
      });
    return attempt(this.path) ?? (this.openSpare() ? attempt(this.sparePath) : undefined);
  }
}
