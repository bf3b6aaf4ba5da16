import { expect, test, vi } from 'vitest';
import { experiment } from '../../src/workflows/experiment.js';
import { type Asked, Smith } from './smith.js';

/** These neither touch the target nor read it, so the simulator has no need of them. */
const NOT_SIMULATED = ['admit', 'announce'];

const asked = vi.hoisted((): Asked[] => []);

vi.mock('@temporalio/workflow', () => {
  const card = { blast_radius: 'trivial', alert_sources: ['snapshot'], baseline_samples: 1, poll_interval_seconds: 1 };
  const stop = { reason: 'kill_switch' };
  const answers: Record<string, unknown> = {
    admit: { kind: 'checked', preflight: { card }, host: null },
    announce: 'printed_only',
    holdFault: stop,
    inject: { faultAt: 0 },
    pollProbe: { stop },
    checkAlert: { stop },
  };
  const running = new Set<string>();
  const activity = (name: string, attempts?: number) => async () => {
    asked.push({ name, isRetried: attempts !== 1, beside: [...running] });
    running.add(name);
    await new Promise(setImmediate);
    running.delete(name);
    return answers[name] ?? null;
  };
  const proxy = ({ retry }: { retry: { maximumAttempts?: number } }) =>
    new Proxy({}, { get: (_, name: string) => activity(name, retry.maximumAttempts) });
  const nothing = () => undefined;
  return {
    proxyActivities: proxy,
    proxyLocalActivities: proxy,
    CancellationScope: class {
      static nonCancellable = (work: () => unknown) => work();
      run = (work: () => unknown) => work();
      cancel = nothing;
    },
    workflowInfo: () => ({ workflowId: 'run', taskQueue: 'queue', startTime: new Date() }),
    getExternalWorkflowHandle: () => ({ signal: nothing, cancel: nothing }),
    condition: (isMet: () => boolean) => new Promise<void>((resolve) => isMet() && resolve()),
    patched: () => true,
    isCancellation: () => false,
    startChild: nothing,
    defineSignal: nothing,
    defineQuery: nothing,
    setHandler: nothing,
    setCurrentDetails: nothing,
  };
});
vi.mock('../../src/run/messages.js', () => ({ runPage: () => '' }));

async function simulated() {
  const probe = {
    fastestPollSeconds: 1,
    caveats: [],
    read: async () => ({ status: 'up' as const, sampledAt: smith.machine.wallMs(), latencyMs: 1 }),
  };
  const alerts = [{ fastestPollSeconds: 1, read: async () => ({ status: 'read', alerts: [] }) }] as never;
  const smith: Smith = new Smith(
    {},
    { sources: () => ({ probe, service: probe, mustDeny: [], alerts }), begin: () => ({ takesMs: 1, end: () => 0 }) },
  );
  smith.startWorker();
  void smith.workflow();
  await smith.machine.runUntil(() => smith.isWorkflowDone || smith.machine.now > 600_000);
  return smith.asked;
}

test('the simulator asks for the steps that the workflow does: in its order, side by side, and with its retries', async () => {
  await experiment({ target: 'simulated', requested_by: 'tester' });
  expect(asked.map(({ name }) => name)).toContain('inject');
  expect(await simulated()).toEqual(asked.filter(({ name }) => !NOT_SIMULATED.includes(name)));
});
