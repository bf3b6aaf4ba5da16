// This module injects a run's fault: at most once, and only when its undoing is sure.

import { awaitFault } from '../claims/hold.js';
import type { Stop } from '../claims/timeline.js';
import { describeResult, succeeded } from '../faults/runner.js';
import type { ProcessId } from '../journal/entries.js';
import { isPresent } from '../journal/state.js';
import { safeMessage } from '../shared/errors.js';
import { armFailsafe } from './drive.js';
import { lookAtEverything } from './health.js';
import { type Run, timeoutMsOf } from './open-run.js';

export type Injected = { faultAt: number } | { stop: Stop };

const FAULT_CHECK_EVERY_SECONDS = 0.25;

export const interrupted = (detail: string): Stop => ({ reason: 'interrupted', detail });
const SECOND_TIME = interrupted('The workflow came to the inject a second time, as after a reset.');
export const UNWRITTEN = interrupted("The run's journal could not be written, so nothing was injected.");
export const NOT_ALONE = interrupted('Another run was in flight.');
const UNARMED = interrupted('The failsafe could not be armed, so nothing was injected.');

export const stopOf = (run: Run): Stop | undefined => run.state.stop?.stop ?? run.outside.veto();

/** The routes may have changed since the gates, so the plan that counts is made last. */
async function planDrill(run: Run): Promise<Stop | undefined> {
  const plan = await run.outside.drill?.plan();
  if (typeof plan === 'string') return { reason: 'unhealthy_baseline', detail: plan };
  return !plan || (await run.note({ type: 'drill_plan', plan })) ? undefined : UNWRITTEN;
}

/** Everything that has to stand before a fault may. Gives the reason to stop, if any. */
async function arm(run: Run): Promise<Stop | undefined> {
  const { outside } = run;
  const prepared = stopOf(run) ?? (run.state.armed ? SECOND_TIME : outside.prepare());
  if ('reason' in prepared) return prepared;
  await run.renewLease();
  if (!(await run.note({ type: 'armed', host: outside.host, ...prepared }))) return UNWRITTEN;
  // Each run writes that it is armed, and then looks for another. So of two, at least one sees the other.
  if (outside.isAnotherFaultLive()) return NOT_ALONE;
  outside.markInflight();
  if (!(await armFailsafe(run, true))) return stopOf(run) ?? UNARMED;
  const objection = (await lookAtEverything(run, null)) ?? (await planDrill(run)) ?? stopOf(run);
  if (!objection) await outside.auditInject();
  return objection;
}

async function runInject(run: Run): Promise<Stop | undefined> {
  const { outside, target } = run;
  const timeoutMs = timeoutMsOf(target.inject);
  let withheld: Stop | undefined;
  // The claim is written before the stop is read, and a restorer does the reverse. So one always sees the other.
  const admit = async (process: ProcessId): Promise<boolean> => {
    withheld = stopOf(run) ?? (isPresent(run.state, run.state.failsafe, run.view) ? undefined : UNARMED);
    if (withheld) return false;
    const clock = {
      wallMs: outside.clock.wallMs(),
      monotonicMs: outside.clock.monotonicMs(),
      boot: outside.clock.boot,
    };
    const isWritten = await run.note({
      type: 'inject',
      action: { process, deadline: clock.wallMs + timeoutMs },
      clock,
    });
    const isFirst = run.state.inject?.action.process.pid === process.pid;
    withheld = stopOf(run) ?? (isWritten ? (isFirst ? undefined : SECOND_TIME) : UNWRITTEN);
    return !withheld;
  };
  const result = await outside.act('inject', { timeoutMs, admit, shouldStop: () => run.state.stop !== undefined });
  if (withheld) return withheld;
  await run.note({ type: 'inject_ended', succeeded: succeeded(result), changed: outside.changedFiles() });
  if (succeeded(result)) return undefined;
  return (
    stopOf(run) ?? { reason: 'inject_failed', detail: `The action ${target.inject.name} ${describeResult(result)}.` }
  );
}

async function checkFromTheStart(run: Run): Promise<void> {
  const everySeconds = (): number => Math.min(run.target.poll_interval_seconds, FAULT_CHECK_EVERY_SECONDS);
  await run.waitFor((state) => state.inject ?? state.stop, Infinity, 10);
  await awaitFault(run, { everySeconds, isOver: () => run.state.stop !== undefined }, Infinity);
}

export async function inject(run: Run): Promise<Injected> {
  const failure = (error: unknown): Stop => interrupted(safeMessage(error));
  let stop = await arm(run).catch(failure);
  if (!stop) {
    const checking = run.target.fault_check && checkFromTheStart(run).catch(() => undefined);
    stop = await runInject(run).catch(failure);
    if (!stop) await checking;
  }
  const { evidence } = run.state;
  if (!stop && evidence?.sureAt) return { faultAt: evidence.earliestAt };
  return { stop: await run.stop(stop ?? { reason: 'fault_not_effective' }, 'workflow') };
}
