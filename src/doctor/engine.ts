// This module holds `doctor`'s checks of Temporal and its workers.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Root } from '../adapters/root/root.js';
import { connectTo, requireWorker } from '../client.js';
import { findTemporal } from '../engine/temporal-program.js';
import { findEngine, type Engine } from '../temporal/locate.js';
import { checksOf, failed, ok, unreachable, type Check, type CheckResult } from './check.js';

async function checkProgram(onProgress: (line: string) => void): Promise<CheckResult> {
  const program = await findTemporal(onProgress);
  const said = await promisify(execFile)(program, ['--version'], { timeout: 10_000 }).catch(() => undefined);
  const version = /^temporal version (\S+)/.exec(said?.stdout ?? '')?.[1];
  if (version) return ok(`Temporal's CLI ${version} runs here.`);
  return unreachable("The program found is not Temporal's CLI, or does not run. Check SMITH_TEMPORAL_CLI and PATH.");
}

async function checkServer(engine: Engine): Promise<Check[]> {
  const connected = await connectTo(engine);
  const worker = await requireWorker(connected).then(() => ok('A worker is taking work.'), failed);
  await connected.close();
  return [...checksOf(null, 'engine', [ok('Temporal answers.')]), ...checksOf(null, 'worker', [worker])];
}

export async function checkEngine(root: Root, onProgress: (line: string) => void): Promise<Check[]> {
  try {
    const engine = await findEngine(root);
    if (engine) return await checkServer(engine);
  } catch (error) {
    return checksOf(null, 'engine', [failed(error)]);
  }
  const none = ok('None is running, so "smith run" will start its own. Schedules and clones need "smith up".');
  return [
    ...checksOf(null, 'engine', [none]),
    ...checksOf(null, 'temporal', [await checkProgram(onProgress).catch(failed)]),
  ];
}
