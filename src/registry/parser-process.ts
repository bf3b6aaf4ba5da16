// This module is the program that parses a large registry for a worker: the file's bytes in, the result out.

import { buffer } from 'node:stream/consumers';
import { serialize } from 'node:v8';
import { type Registry, registryLoader } from './registry.js';

/** The targets are serialized in slices, so that the worker can do other work between two. */
export type SlicedRegistry = Omit<Registry, 'targets'> & { slices: Uint8Array[] };

const SLICE = 250;

const { targets, ...rest } = registryLoader.parse(process.argv[2] ?? '', await buffer(process.stdin));
const slices = Array.from({ length: Math.ceil(targets.length / SLICE) }, (_, index) =>
  serialize(targets.slice(index * SLICE, (index + 1) * SLICE)),
);

// A worker that has gone wants no answer.
process.stdout.on('error', () => undefined);
process.stdout.write(serialize({ ...rest, slices } satisfies SlicedRegistry));
