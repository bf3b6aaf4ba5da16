import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { isPortFree } from '../../src/platform/ports.js';
import { startDevServer } from '../../src/platform/temporal/dev-server.js';
import { findTemporal } from '../../src/platform/temporal/temporal-program.js';
import { reservePort } from '../support/ports.js';
import { findProgram, has } from '../support/programs.js';

const program = await findTemporal();
afterEach(() => vi.unstubAllEnvs());

test("takes a workflow as soon as it is started, whatever the user's Temporal settings, and frees its port", async () => {
  vi.stubEnv('TEMPORAL_PROFILE', 'no-such-profile');
  const port = await reservePort();
  const server = await startDevServer({ program, port });
  onTestFinished(server.stop);
  const connection = await Connection.connect({ address: server.address });
  const run = await new Client({ connection }).workflow.start('any', { workflowId: 'w', taskQueue: 'q' });
  expect((await run.describe()).status.name).toBe('RUNNING');
  await connection.close();
  expect((await fetch(server.uiUrl!)).status).toBe(200);
  await server.stop();
  expect(await isPortFree(port)).toBe(true);
});

test.skipIf(!has('ss', 'ps'))('listens on loopback only, in a process group of its own', async () => {
  const server = await startDevServer({ program });
  onTestFinished(server.stop);
  const hosts = execFileSync(findProgram('ss')!, ['-Hltnp'], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes(`pid=${server.pid},`))
    .map((line) => line.split(/\s+/)[3].replace(/:\d+$/, ''));
  expect(new Set(hosts)).toEqual(new Set(['127.0.0.1']));
  expect(Number(execFileSync('ps', ['-o', 'pgid=', '-p', `${server.pid}`]))).toBe(server.pid);
});

test('keeps its database in the folder named, though its name reads as parts of a URL', async () => {
  const scratch = mkdtempSync(join(tmpdir(), 'smith-db-'));
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  const folder = 'C# %41 what?';
  mkdirSync(join(scratch, folder));
  const server = await startDevServer({ program, ui: false, dbFile: join(scratch, folder, 'temporal.db') });
  await server.stop();
  expect(readdirSync(scratch)).toEqual([folder]);
  expect(readdirSync(join(scratch, folder))).toContain('temporal.db');
});

test.each([
  ['port', '--port'],
  ['uiPort', '--ui-port'],
])('a taken %s is refused with the flag that changes it', async (key, flag) => {
  const port = await reservePort();
  const holder = createServer();
  await new Promise((resolve) => holder.listen(port, '127.0.0.1', resolve));
  onTestFinished(() => void holder.close());
  await expect(startDevServer({ program, [key]: port })).rejects.toThrow(
    new RegExp(`Port ${port} is in use.* ${flag}`),
  );
});

test('a program that is no server gives an error, not a wait', async () => {
  await expect(startDevServer({ program: findProgram('false')! })).rejects.toThrow('ended as soon as it was started');
});
