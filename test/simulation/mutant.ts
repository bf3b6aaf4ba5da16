// This module builds the simulator with one piece of Smith's source changed, to show that the simulator would notice.

import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { packagePath } from '../../src/platform/own-folders.js';

export type Change = [file: string, from: string, to: string];

const squeezed = (code: string) => code.replace(/\s+/g, ' ');

/** It throws if the source no longer holds the text, so that a change which does nothing cannot pass for one. */
export async function withChange<Module>(entry: string, ...changes: Change[]): Promise<Module> {
  const sources = new Map<string, string>();
  for (const [file, from, to] of changes) {
    const path = packagePath('src', file);
    const source = sources.get(path) ?? squeezed(readFileSync(path, 'utf8').replace(/^\s*\/\/.*$/gm, ''));
    if (!source.includes(squeezed(from))) throw new Error(`src/${file} does not hold: ${from}`);
    sources.set(
      path,
      source.replace(squeezed(from), () => to),
    );
  }
  const plugin: Plugin = {
    name: 'change',
    setup: (builder) =>
      builder.onLoad({ filter: /\.ts$/ }, ({ path }) =>
        sources.has(path) ? { contents: sources.get(path), loader: 'ts' } : undefined,
      ),
  };
  const folder = mkdtempSync(join(tmpdir(), 'smith-mutant-'));
  try {
    const outfile = join(folder, 'mutant.cjs');
    const entryPoints = [packagePath('test', 'simulation', entry)];
    await build({ entryPoints, outfile, bundle: true, platform: 'node', plugins: [plugin], logLevel: 'silent' });
    return createRequire(import.meta.url)(outfile);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
