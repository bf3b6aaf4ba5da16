import { existsSync } from 'node:fs';
import { expect } from 'vitest';
import type { Recorded } from '../../src/run/run-request.js';
import { useStage } from './stage.js';
import { until } from './wait.js';

/** A stage, with the steps of tests that stop a live fault. */
export async function useStops() {
  const { smith, world, arrange, liveFault } = await useStage();

  async function expectRestored(runId: string, expected: object) {
    expect(((await smith.outcome(runId)) as Recorded).record).toMatchObject({
      verdict: 'ABORTED',
      restore_confirmed: true,
      ...expected,
    });
    expect([world.isFaulty(), existsSync(smith.root.inflight), world.calls()]).toEqual([
      false,
      false,
      ['inject', 'restore'],
    ]);
  }

  async function killWorker() {
    smith.worker.child.kill('SIGKILL');
    await smith.worker.done;
  }

  const failsafeOf = (runId: string) => smith.journal(runId).failsafe!.process;
  const attached = async () => {
    arrange({ restore: 'slow' }, { min_hold_seconds: 80 });
    const cli = smith.spawn('run', 'staging-proxy', '--yes', '--json');
    await until('the fault', () => cli.output().includes('The probe turned'));
    return { cli, runId: /Run (\S+)/.exec(cli.output())![1]! };
  };

  return { smith, world, liveFault, attached, killWorker, failsafeOf, expectRestored };
}
