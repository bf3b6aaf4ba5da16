// A project of its own, with a copy of the built package in its node_modules.

import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect } from 'vitest';
import type { Installation } from '../support/installation.js';

export function useProject(smith: Installation) {
  const project = mkdtempSync(join(tmpdir(), 'smith-project-'));
  const installed = join(project, 'node_modules/smith');
  mkdirSync(installed, { recursive: true });
  for (const name of ['package.json', 'dist']) cpSync(name, join(installed, name), { recursive: true });
  symlinkSync(resolve('node_modules'), join(installed, 'node_modules'));
  symlinkSync(resolve('node_modules/vitest'), join(project, 'node_modules/vitest'));
  afterAll(() => rmSync(project, { recursive: true }));

  const node = (args: string[], env = {}) =>
    promisify(execFile)(process.execPath, args, { cwd: project, env: { ...smith.env, ...env } });

  /** Runs `body` in a CommonJS program, which must end by itself and print only what `body` returns. */
  async function program(body: string, env = {}) {
    const text = `(async () => {
    const { openSmith, SmithError } = await import('smith');
    const failure = (call) => call.then(() => 'no error', (error) => [error instanceof SmithError && error.exitCode, error.message]);
    const onceLive = (act) => ({ phase }) => void (phase === 'observing' && act());
    ${body}
  })().then((result) => console.log(JSON.stringify(result)));`;
    writeFileSync(join(project, 'program.cjs'), text);
    const { stdout, stderr } = await node(['program.cjs'], env);
    expect(stderr).toBe('');
    return JSON.parse(stdout);
  }

  return { project, node, program };
}
