import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { findTemporal } from '../../src/platform/temporal/temporal-program.js';

const createLocal = vi.hoisted(() => vi.fn());
vi.mock('@temporalio/testing', () => ({ TestWorkflowEnvironment: { createLocal } }));

let dir: string;

function script(path: string, body = '') {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\nPATH=/bin:/usr/bin\n${body}\n`, { mode: 0o755 });
  return path;
}

beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), 'smith-finder-'));
  vi.stubEnv('PATH', join(dir, 'bin'));
  vi.stubEnv('XDG_CACHE_HOME', dir);
  vi.stubEnv('SMITH_CACHE_DIR', '');
  vi.stubEnv('SMITH_TEMPORAL_CLI', '');
  createLocal.mockRejectedValue(new Error('no network'));
});

afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(dir, { recursive: true });
});

test('SMITH_TEMPORAL_CLI outranks PATH, which outranks the cache', async () => {
  const cached = script(join(dir, 'smith/temporal'));
  expect(await findTemporal()).toBe(cached);
  const onPath = script(join(dir, 'bin/temporal'));
  expect(await findTemporal()).toBe(onPath);
  vi.stubEnv('SMITH_TEMPORAL_CLI', script(join(dir, 'mine')));
  expect(await findTemporal()).toBe(join(dir, 'mine'));
});

test('a wrong SMITH_TEMPORAL_CLI is refused, not passed over', async () => {
  script(join(dir, 'bin/temporal'));
  vi.stubEnv('SMITH_TEMPORAL_CLI', dir);
  await expect(findTemporal()).rejects.toMatchObject({
    exitCode: 2,
    message: expect.stringContaining('SMITH_TEMPORAL'),
  });
});

test('callers that come at once share one install', async () => {
  script(join(dir, 'bin/micromamba'), `echo ran >> "${dir}/calls"; mkdir -p "$5/bin"; cp "$0" "$5/bin/temporal"`);
  const found = await Promise.all([findTemporal(), findTemporal(), findTemporal()]);
  expect(found).toEqual(Array(3).fill(join(dir, 'smith/temporal')));
  expect(readFileSync(join(dir, 'calls'), 'utf8')).toBe('ran\n');
});

test("when conda-forge fails, the SDK's download is kept in the cache", async () => {
  script(join(dir, 'bin/micromamba'), 'exit 1');
  createLocal.mockImplementation(async ({ server }) => {
    script(join(server.executable.downloadDir, 'temporal-sdk-typescript'));
    return { teardown: async () => {} };
  });
  expect(await findTemporal()).toBe(join(dir, 'smith/temporal'));
});

test('with no way to get it, the error says how to install it and nothing half-made stays', async () => {
  await expect(findTemporal()).rejects.toThrow(/Install Temporal's CLI.*SMITH_TEMPORAL_CLI/);
  expect(readdirSync(join(dir, 'smith'))).toEqual(['install.lock']);
});
