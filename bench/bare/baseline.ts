// This module measures a Temporal worker with none of Smith in it, so that Smith's figures can be read against the
// floor.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { packagePath } from '../../src/adapters/files/package-path.js';
import type { Installation } from '../../test/support/installation.js';
import { medianOf, megabytes } from '../figures.js';

// Plain JavaScript, so that no loader adds to its memory.
const WORKER = `
  const { NativeConnection, Worker } = require('@temporalio/worker');
  const [, address, codePath] = process.argv;
  NativeConnection.connect({ address })
    .then((connection) => Worker.create({ connection, taskQueue: 'bare', workflowBundle: { codePath }, activities: { now: async () => Date.now() } }))
    .then((worker) => worker.run());`;

export async function measureBareWorker(smith: Installation): Promise<{ signalMs: number; memoryMb: number }> {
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
  try {
    const signalMs = await medianOf(15, async (index) => {
      const handle = await smith.client.workflow.start<() => Promise<number>>('bare', {
        workflowId: `bare-${index}`,
        taskQueue: 'bare',
      });
      await sleep(index === 0 ? 4000 : 500);
      const sentAt = Date.now();
      await handle.signal('go');
      return (await handle.result()) - sentAt;
    });
    return { signalMs, memoryMb: megabytes(worker.pid, 'VmRSS') };
  } finally {
    worker.kill('SIGKILL');
    await once(worker, 'exit');
  }
}
