// This module finds the engine for a live run, and starts a transient one for as long as it is needed if there is none.

import { type ChildProcess, spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { dayUnderWay } from '../game-days/day-file.js';
import { waitFor } from '../platform/clock.js';
import { packagePath } from '../platform/own-folders.js';
import type { Root } from '../platform/root.js';
import {
  embeddedEngine,
  type Engine,
  findEngine,
  holdEngine,
  isEngineHeld,
  readEngineFile,
} from '../platform/temporal/locate.js';
import { type ExitCode, SmithError } from '../shared/errors.js';
import { needRoot, type Say } from './caller.js';

export type EngineNews = { progress: string } | { error: string; exitCode: ExitCode };

/** Several commands may race to start the engine, and all but one give way. */
const START_ATTEMPTS = 20;
const STOP_WAIT_MS = 20_000;

/** Slow to load, and not needed where an engine is up. */
const loadRuns = (): Promise<typeof import('../journal/current-run.js')> => import('../journal/current-run.js');

function spawnEngine(root: Root, onNews: (news: EngineNews) => void): ChildProcess {
  const child = spawn(process.execPath, [packagePath('dist', 'transient-engine.js'), root.dir], {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  return child.on('message', onNews).on('error', () => undefined);
}

/** The root's embedded engine, which is started if it is not running. The caller holds it already. */
async function embeddedOf(root: Root, onProgress: Say): Promise<Engine> {
  let child: ChildProcess | undefined;
  let failure: SmithError | undefined;
  const onNews = (news: EngineNews): void => {
    if ('error' in news) failure = new SmithError(news.error, news.exitCode);
    else onProgress(news.progress);
  };

  for (let attempts = 0; !failure; await sleep(20)) {
    const running = readEngineFile(root);
    if (running?.ready) {
      if (child?.connected) child.disconnect();
      child?.unref();
      return embeddedEngine(running.ready, running);
    }
    if (running || child?.connected) continue;
    if (attempts === 0) onProgress('Starting an embedded Temporal engine for this run…');
    if (++attempts > START_ATTEMPTS)
      failure = new SmithError('The embedded engine did not start. Run "smith up" to see why.');
    else child = spawnEngine(root, onNews);
  }
  throw failure;
}

/** Gives a root's runs their engine, and keeps a transient one up from the first of them until `release`. */
export class EngineKeeper {
  private letGo: (() => void) | undefined;

  constructor(readonly root: Root | undefined) {}

  /** `instead` is asked before an engine is started, and may give the result without one. */
  async use<T>(
    say: Say,
    work: (engine: Engine) => Promise<T>,
    instead?: (root: Root) => Promise<T | undefined>,
  ): Promise<T> {
    const engine = await findEngine(this.root);
    if (engine && !engine.isTransient) return work(engine);
    const root = needRoot(this.root);
    const result = engine ? undefined : await instead?.(root);
    if (result !== undefined) return result;
    this.letGo ??= holdEngine(root);
    // The run's code loads while the engine starts.
    const [embedded] = await Promise.all([embeddedOf(root, say), import('./follow.js'), loadRuns()]);
    return work(embedded);
  }

  /** Waits for a transient engine to stop, unless something else still needs it. */
  async release(): Promise<void> {
    const { root, letGo } = this;
    if (!root || !letGo) return;
    this.letGo = undefined;
    letGo();
    const { currentRun } = await loadRuns();
    const isNeeded = (): unknown => isEngineHeld(root) || (currentRun(root) ?? dayUnderWay(root));
    await waitFor(() => !readEngineFile(root)?.transient || isNeeded(), STOP_WAIT_MS);
  }
}
