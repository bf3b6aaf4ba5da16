// This module is the bare worker's one workflow.
import { condition, defineSignal, proxyActivities, setHandler } from '@temporalio/workflow';

const { now } = proxyActivities<{ now: () => Promise<number> }>({ startToCloseTimeout: '10s' });

/** The least that Temporal can do between a signal and an activity. Gives the time at which the activity began. */
export async function bare(): Promise<number> {
  let isSignalled = false;
  setHandler(defineSignal('go'), () => void (isSignalled = true));
  await condition(() => isSignalled);
  return now();
}
