// This module gives a command the root's embedded engine, and starts a transient one if none is running.
import { type ChildProcess, spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { packagePath } from '../adapters/files/package-path.js';
import { dayUnderWay } from '../adapters/game-day/day-file.js';
import type { Root } from '../adapters/root/root.js';
import { currentRun } from '../adapters/run/current.js';
import { waitFor } from '../adapters/system/wait.js';
import { type ExitCode, SmithError } from '../domain/errors.js';
import { holdEngine, isEngineHeld, readEngineFile } from '../temporal/engine-file.js';
import { embeddedEngine, type Engine } from '../temporal/locate.js';

export type EngineNews = { progress: string } | { error: string; exitCode: ExitCode };

/** Several commands may race to start the engine, and all but one give way. */
const START_ATTEMPTS = 20;
const STOP_WAIT_MS = 20_000;

export interface HeldEngine {
  engine: Engine;
  /** Lets go, and waits for a transient engine to stop unless something else still needs it. */
  release(this: void): Promise<void>;
}

function spawnEngine(root: Root, onNews: (news: EngineNews) => void): ChildProcess {
  const child = spawn(process.execPath, [packagePath('dist', 'transient-engine.js'), root.dir], {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  return child.on('message', onNews).on('error', () => undefined);
}

/** The root's embedded engine, which is started if it is not running. */
export async function holdEmbedded(root: Root, onProgress: (line: string) => void): Promise<HeldEngine> {
  const letGo = holdEngine(root);
  const release = async (): Promise<void> => {
    letGo();
    const isNeeded = (): unknown => isEngineHeld(root) || (currentRun(root) ?? dayUnderWay(root));
    await waitFor(() => !readEngineFile(root)?.transient || isNeeded(), STOP_WAIT_MS);
  };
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
      return { engine: embeddedEngine(running.ready, running), release };
    }
    if (running || child?.connected) continue;
    if (attempts === 0) onProgress('Starting an embedded Temporal engine for this run…');
    if (++attempts > START_ATTEMPTS)
      failure = new SmithError('The embedded engine did not start. Run "smith up" to see why.');
    else child = spawnEngine(root, onNews);
  }
  letGo();
  throw failure;
}
