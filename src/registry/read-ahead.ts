// This module has a large registry parsed by another process, since that takes seconds in which a worker must go on
// answering. A thread would share the worker's small-heap settings, which make the parse several times slower.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { deserialize } from 'node:v8';
import { changeStamp, orNothing } from '../platform/files.js';
import { packagePath } from '../platform/own-folders.js';
import { fromRoot, type Root } from '../platform/root.js';
import { readBytes } from '../platform/yaml/yaml-file.js';
import { SmithError } from '../shared/errors.js';
import type { Target } from '../shared/target.js';
import type { SlicedRegistry } from './parser-process.js';
import { registryLoader } from './registry.js';

/** About 100 targets. Fewer are parsed sooner than a process starts. */
const LARGE_BYTES = 64 * 1024;
/** How often a file that keeps changing is parsed aside, before it is left to `loadRegistry`. */
const ATTEMPTS = 5;
const PARSE_LIMIT_MS = 600_000;

const PARSER = packagePath('dist', 'registry-parser.js');
const ownParser = changeStamp(PARSER);

async function parseAside(file: string, bytes: Buffer): Promise<void> {
  // Detached, so that the Ctrl-C which stops a worker does not fail what the worker is finishing.
  const child = spawn(process.execPath, ['--max-semi-space-size=64', PARSER, file], {
    stdio: ['pipe', 'pipe', 'ignore'],
    detached: true,
    timeout: PARSE_LIMIT_MS,
  });
  child.stdin.on('error', () => undefined).end(bytes);
  const end = (): boolean => child.kill();
  process.once('exit', end);
  const [output] = await Promise.all([buffer(child.stdout), once(child, 'close')]).finally(() =>
    process.off('exit', end),
  );
  if (child.exitCode !== 0)
    throw new SmithError(
      `The process that parses ${file} did not finish. Check that this host has memory free, and try again.`,
    );
  const { slices, ...rest } = deserialize(output) as SlicedRegistry;
  const targets: Target[] = [];
  for (const slice of slices) {
    await setImmediate();
    targets.push(...(deserialize(slice) as Target[]));
  }
  registryLoader.keep(bytes, { targets, ...rest });
}

/** One at a time, which all who wait share. */
let parsing: Promise<void> | undefined;

/** Once this is done, `loadRegistry` has nothing slow left to do, unless the file changes again. */
export async function readRegistryAhead(root: Root): Promise<void> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const bytes = orNothing(() => readBytes(root.registry));
    if (!bytes || bytes.length < LARGE_BYTES || registryLoader.holds(bytes)) return;
    // After an upgrade under a running worker, the program on the disk may read an entry otherwise.
    if (changeStamp(PARSER) !== ownParser) return;
    parsing ??= parseAside(fromRoot(root, root.registry), bytes).finally(() => (parsing = undefined));
    await parsing;
  }
}
