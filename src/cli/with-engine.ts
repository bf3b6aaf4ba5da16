// This module finds the engine for a live run, and starts an embedded one for as long as it takes if there is none.
import type { Root } from '../adapters/root/root.js';
import { holdEmbedded } from '../engine/transient.js';
import { type Engine, findEngine } from '../temporal/locate.js';
import { NO_ROOT } from './context.js';
import { printProgress } from './output.js';

/** `instead` is asked before an engine is started, and may give the result without one. */
export async function withEngine<T>(
  root: Root | undefined,
  work: (engine: Engine) => Promise<T>,
  instead?: (root: Root) => Promise<T | undefined>,
): Promise<T> {
  const engine = await findEngine(root);
  if (engine && !engine.isTransient) return work(engine);
  if (!root) throw NO_ROOT;
  const result = engine ? undefined : await instead?.(root);
  if (result !== undefined) return result;
  const [held] = await Promise.all([holdEmbedded(root, printProgress), import('./attach.js')]);
  return work(held.engine).finally(held.release);
}
