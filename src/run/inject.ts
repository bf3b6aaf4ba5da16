import { actionProblems } from '../adapters/actions/program.js';
import { describeResult, succeeded } from '../adapters/actions/runner.js';
import { appendAudit } from '../adapters/evidence/audit-log.js';
import { clearInflight, markInflight } from '../adapters/run/inflight.js';
import { hostId, type ProcessId } from '../adapters/system/processes.js';
import { waitFor } from '../adapters/system/wait.js';
import { safeMessage } from '../domain/errors.js';
import type { Stop } from '../domain/timeline.js';
import { armFailsafe } from './arming.js';
import { poll } from './polling.js';
import { type Run, timeoutMsOf } from './run.js';
import { outsideStop } from './vigil.js';

export type Injected = { faultAt: number } | { stop: Stop };

const WATCHDOG_START_MS = 15_000;
const FAULT_CHECK_EVERY_SECONDS = 0.5;

const interrupted = (detail: string): Stop => ({ reason: 'interrupted', detail });

/** Everything that has to stand before a fault may: gives the reason to stop, if any. */
async function prepare(run: Run): Promise<Stop | undefined> {
  const { folder, target } = run;
  if (folder.has('injection')) return interrupted('The workflow came to the inject a second time, as after a reset.');
  const stop = folder.read('stop') ?? outsideStop(run);
  if (stop) return stop;
  const [problem] = actionProblems(target, folder.root.home);
  if (problem) return { reason: 'inject_failed', detail: problem };
  if (!(await waitFor(() => folder.has('watching'), WATCHDOG_START_MS, 10)))
    return interrupted('The watchdog did not start.');

  folder.renewLease();
  folder.commit('host', hostId());
  if (!markInflight(folder.root, target.id, folder.id)) return interrupted('Another run was in flight.');
  let isReady = false;
  try {
    if (!(await armFailsafe(run))) return interrupted('The failsafe could not be armed, so nothing was injected.');
    const late = folder.read('stop') ?? outsideStop(run);
    if (late) return late;
    await appendAudit(folder.root, {
      event: 'inject',
      target: target.id,
      run_id: folder.id,
      action: target.inject.name,
    });
    isReady = true;
    return undefined;
  } finally {
    if (!isReady) clearInflight(folder.root, folder.id);
  }
}

async function runInject(run: Run): Promise<Stop | undefined> {
  const { folder, target } = run;
  const timeoutMs = timeoutMsOf(target.inject);
  // The claim is written before the stop is read, and a restorer does the reverse. So one always sees the other.
  const admit = (process: ProcessId): boolean =>
    folder.commit('injection', { process, at: Date.now(), deadline: Date.now() + timeoutMs }) &&
    !folder.has('stop') &&
    !outsideStop(run);
  const result = await run.act(target.inject, 'inject', { timeoutMs, admit, isUnwanted: () => folder.has('stop') });
  folder.write('inject_ended', true);
  if (succeeded(result)) return undefined;
  // A process that was frozen from before its claim finds the run over, and its own marker still there.
  if (folder.has('outcome')) clearInflight(folder.root, folder.id);
  return (
    folder.read('stop') ??
    outsideStop(run) ?? {
      reason: 'inject_failed',
      detail: `The action ${target.inject.name} ${describeResult(result)}.`,
    }
  );
}

/** When the SLA clocks start; undefined if `fault_check` does not see the fault within the detection SLA. */
async function awaitFault(run: Run): Promise<number | undefined> {
  const { fault_check: check, poll_interval_seconds, detect_sla_seconds } = run.target;
  if (!check) return Date.now();
  const deadline = Date.now() + detect_sla_seconds * 1000;
  let faultAt: number | undefined;
  await poll({
    read: () => run.checkFault(check),
    everySeconds: Math.min(poll_interval_seconds, FAULT_CHECK_EVERY_SECONDS),
    isOver: () => run.folder.has('stop'),
    onRead: ({ value, startedAt }) => {
      // The check's start, so that a slow check never lengthens an SLA.
      if (value === 'present') faultAt = startedAt;
      return value === 'present' || startedAt >= deadline;
    },
  });
  return faultAt;
}

/** Injects the fault, at most once for a run however often it is called. */
export async function inject(run: Run): Promise<Injected> {
  try {
    if (!run.folder.has('stop')) run.enter('injecting');
    const stop = (await prepare(run)) ?? (await runInject(run));
    if (stop) return { stop };
  } catch (error) {
    return { stop: interrupted(safeMessage(error)) };
  }
  const faultAt = await awaitFault(run);
  if (faultAt === undefined) return { stop: { reason: 'fault_not_effective' } };
  run.folder.write('fault_at', faultAt);
  if (!run.folder.has('stop')) run.enter('observing');
  return { faultAt };
}
