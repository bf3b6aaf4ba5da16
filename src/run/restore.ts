import { setTimeout as sleep } from 'node:timers/promises';
import { type Lock, tryLock } from '../adapters/files/lock.js';
import type { Undoing } from '../adapters/run/entries.js';
import { hostId } from '../adapters/system/processes.js';
import { waitFor } from '../adapters/system/wait.js';
import type { Restorer, Stop } from '../domain/timeline.js';
import { escalate } from './escalate.js';
import type { Run } from './run.js';
import { undo } from './undo.js';

const UNGUARDED: Lock = { isHeld: () => true, release: () => undefined };
const underWay = new WeakMap<Run, Promise<Undoing>>();

export function tryRestoreLock({ folder }: Run): Lock | undefined {
  try {
    return tryLock(folder.lockFolders());
  } catch {
    // Nobody holds it and no disk can be written. A restore without the lock is better than none.
    return UNGUARDED;
  }
}

/** The one host on which the run's actions may run; null if any will do. */
export function injectingHost({ folder, target }: Run): string | null {
  return target.host_independent ? null : (folder.read('host') ?? null);
}

export const mayActOn = (run: Run): boolean => [null, hostId()].includes(injectingHost(run));

/** Only the injecting host may act, so all that another can do is wait for its failsafe. */
async function awaitOtherHost({ folder, target }: Run, by: Restorer, injectAt: number): Promise<void> {
  await waitFor(
    () => folder.has('undoing'),
    (2 * target.restore_timeout_seconds + target.failsafe_seconds) * 1000,
    250,
  );
  const detail = 'neither a worker nor the failsafe on the injecting host restored it';
  const restoration = {
    by,
    started_at: Date.now(),
    finished_at: Date.now(),
    attempts: 0,
    confirmed: false,
    witnessed: false,
    detail,
  };
  folder.claim('undoing', { inject_at: injectAt, restoration });
}

/** Returns once the fault's undoing is on file, whoever did it. */
async function undoInTurn(run: Run, by: Restorer, injectAt: number): Promise<void> {
  const { folder } = run;
  while (!folder.has('undoing')) {
    const lock = tryRestoreLock(run);
    if (!lock) {
      await sleep(20 + Math.random() * 80);
      continue;
    }
    let wasOusted = false;
    const mayAct = (): boolean => !(wasOusted ||= folder.has('undoing') || !lock.isHeld());
    try {
      const restoration = await undo(run, by, mayAct);
      if (mayAct()) folder.claim('undoing', { inject_at: injectAt, restoration });
    } finally {
      lock.release();
    }
  }
}

async function restoreOnce(run: Run, by: Restorer): Promise<Undoing> {
  const { folder } = run;
  const injectAt = folder.read('injection')?.at ?? null;
  if (injectAt !== null && !folder.has('undoing')) {
    run.enter('restoring');
    const isHere = mayActOn(run);
    // The lease says that the workflow is at work on this fault, so the failsafe and other hosts leave it alone.
    const isDriving = isHere && (by === 'workflow' || by === 'guard');
    const renewal = isDriving ? setInterval(() => folder.renewLease(), 500) : undefined;
    await (isHere ? undoInTurn : awaitOtherHost)(run, by, injectAt).finally(() => clearInterval(renewal));
  }
  const undoing = folder.settle('undoing', { inject_at: injectAt, restoration: null });
  if (undoing.restoration?.confirmed === false && !folder.has('outcome')) await escalate(run, undoing.restoration);
  return undoing;
}

/**
 * The one way in which a fault ends, for the workflow, its guard, the failsafe and `smith recover`. Any number of them
 * may call it, at any time: the first stop stands, one restores, and all get the same answer.
 */
export function restore(run: Run, stop: Stop, by: Restorer): Promise<Undoing> {
  run.folder.claim('stop', { ...stop, by });
  const undoing = underWay.get(run) ?? restoreOnce(run, by).finally(() => underWay.delete(run));
  underWay.set(run, undoing);
  return undoing;
}
