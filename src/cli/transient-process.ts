// This module is the engine that `smith run` starts when there is none. It is a process of its own, so that a run and its
// restore, or a whole game day, go on whatever becomes of the command.
import { setTimeout as sleep } from 'node:timers/promises';
import { dayUnderWay } from '../game-days/day-file.js';
import { currentRun } from '../journal/current-run.js';
import type { EngineNews } from '../library/engine-keeper.js';
import { type Root, rootAt } from '../platform/root.js';
import { isEngineHeld } from '../platform/temporal/locate.js';
import { EXIT, safeMessage, SmithError } from '../shared/errors.js';
import { type Embedded, EngineRunningError, startEmbedded } from './embedded.js';

const IDLE_POLL_MS = 100;

const tell = (news: EngineNews): Promise<unknown> =>
  new Promise((resolve) => (process.connected ? process.send?.(news, resolve) : resolve(undefined)));

async function untilIdle(root: Root, { worker, setReady }: Embedded): Promise<void> {
  const isNeeded = (): boolean =>
    isEngineHeld(root) || worker.isBusy() || currentRun(root)?.stranded === false || dayUnderWay(root) !== undefined;
  for (;;) {
    await sleep(IDLE_POLL_MS);
    if (isNeeded()) continue;
    await Promise.all([worker.drain(), sleep(IDLE_POLL_MS)]);
    // A newcomer holds the engine before it reads whether it is ready, so one of the two always sees the other.
    setReady(false);
    if (!isNeeded()) return;
    setReady(true);
  }
}

try {
  const root = rootAt(process.argv[2] ?? '');
  const engine = await startEmbedded(root, { transient: true, onProgress: (progress) => void tell({ progress }) });
  const signalled = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  await Promise.race([untilIdle(root, engine), signalled, engine.server.exited, engine.worker.running]).finally(
    engine.stop,
  );
} catch (error) {
  const exitCode = error instanceof SmithError ? error.exitCode : EXIT.broken;
  if (!(error instanceof EngineRunningError)) await tell({ error: safeMessage(error), exitCode });
}
process.exit();
