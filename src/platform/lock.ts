// This module is a lock between processes, made of files, so that it also works on a shared volume. Each contender
// writes a ticket of its own and holds the lock if it then sees no other live ticket. Nothing is ever taken from a
// holder, so there is no race in passing over a dead or frozen one.
import { randomUUID } from 'node:crypto';
import { mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SmithError } from '../shared/errors.js';
import { discardFile, listFolder, readOwnJson, replaceFile } from './files.js';
import { identify, type ProcessId, stateOf } from './processes.js';

const REFRESH_MS = 500;
/** A holder that is silent for this long is frozen or on a lost host. */
const STALE_MS = 5000;

export interface Lock {
  /** False if another process moved in while this one was frozen. */
  isHeld(): boolean;
  release(): void;
}

function isLive(ticket: string): boolean {
  const owner = readOwnJson<ProcessId>(ticket);
  const touchedAt = statSync(ticket, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return owner !== undefined && stateOf(owner) !== 'ended' && Date.now() - touchedAt < STALE_MS;
}

/** Takes the lock if it is free. The ticket goes in the first of `folders` that can be written. */
export function tryLock(folders: string[]): Lock | undefined {
  const name = randomUUID();
  const owner = JSON.stringify(identify(process.pid));
  const hasRival = (): boolean =>
    folders.some((folder) => listFolder(folder).some((other) => other !== name && isLive(join(folder, other))));
  let postedAt = 0;
  const post = (): Error | undefined => {
    let failure: Error | undefined;
    postedAt = Date.now();
    for (const folder of folders) {
      try {
        mkdirSync(folder, { recursive: true, mode: 0o700 });
        replaceFile(join(folder, name), owner, { durable: false });
        return undefined;
      } catch (error) {
        failure ??= error as Error;
      }
    }
    return failure;
  };

  if (hasRival()) return undefined;
  const failure = post();
  if (failure) throw failure;
  const refresh = setInterval(post, REFRESH_MS).unref();
  const lock: Lock = {
    isHeld: () => {
      if (Date.now() - postedAt > REFRESH_MS) post();
      return !hasRival();
    },
    release: () => {
      clearInterval(refresh);
      for (const folder of folders) discardFile(join(folder, name));
    },
  };
  if (!hasRival()) return lock;
  lock.release();
  return undefined;
}

/** Runs `work` while no other process holds the lock in `folder`. */
export async function withLock<T>(
  folder: string,
  work: (lock: Lock) => T | Promise<T>,
  timeoutMs = 30_000,
): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  while (Date.now() < deadline) {
    const lock = tryLock([folder]);
    if (lock) {
      try {
        return await work(lock);
      } finally {
        lock.release();
      }
    }
    await sleep(5 + Math.random() * 25);
  }
  throw new SmithError('Another Smith process has kept a file locked for too long. Try again.');
}
