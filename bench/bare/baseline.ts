// This module measures a Temporal worker with none of Smith in it, so that Smith's figures can be read against the
// floor.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { packagePath } from '../../src/platform/own-folders.js';
import type { Installation } from '../../test/support/installation.js';
import { SETTLE_MS } from '../bench.js';
import { megabytes } from '../figures.js';

// Plain JavaScript, so that no loader adds to its memory.
const WORKER = `
  const { NativeConnection, Worker } = require('@temporalio/worker');
  const [, address, codePath] = process.argv;
  NativeConnection.connect({ address })
    .then((connection) => Worker.create({ connection, taskQueue: 'bare', workflowBundle: { codePath }, activities: { now: async () => Date.now() } }))
    .then((worker) => worker.run());`;

export interface BareWorker {
  /** The time from one signal to the activity that it leads to. */
  signalMs(this: void): Promise<number>;
  memoryMb(this: void): number;
  close(this: void): Promise<void>;
}

export async function startBareWorker(smith: Installation): Promise<BareWorker> {
  const bundle = join(smith.root.dir, 'bare.js');
  const { code } = await bundleWorkflowCode({
    workflowsPath: packagePath('bench/bare/workflow.ts'),
    logger: new DefaultLogger('ERROR'),
  });
  writeFileSync(bundle, code);
  const worker = spawn(process.execPath, ['-e', WORKER, smith.address, bundle], {
    cwd: packagePath(),
    env: smith.env,
    stdio: 'ignore',
  });
  const exited = once(worker, 'exit');
  async function signalMs(): Promise<number> {
    const handle = await smith.client.workflow.start<() => Promise<number>>('bare', {
      workflowId: `bare-${randomUUID()}`,
      taskQueue: 'bare',
      workflowExecutionTimeout: '60s',
    });
    await sleep(SETTLE_MS);
    const sentAt = Date.now();
    await handle.signal('go');
    return (await handle.result()) - sentAt;
  }
  async function close(): Promise<void> {
    worker.kill('SIGKILL');
    await exited;
  }
  // The first waits for the worker to start.
  await signalMs().catch((error: unknown) => close().then(() => Promise.reject(error as Error)));
  return { signalMs, memoryMb: () => megabytes(worker.pid, 'VmRSS'), close };
}
