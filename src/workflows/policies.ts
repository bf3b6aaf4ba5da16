// This module holds every timeout and retry of a run's activities, each with its reason.

import { type ActivityOptions, proxyActivities, proxyLocalActivities, workflowInfo } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import type { ZoneActivities } from '../activities/zones.js';
import { hostQueue, zoneQueue } from '../shared/protocol.js';

// Every activity sends heartbeats and keeps its own deadlines. So these settings only decide how soon a lost worker is
// noticed, and whether its work is done again.
const ALIVE: ActivityOptions = {
  heartbeatTimeout: '3s',
  startToCloseTimeout: '40 days',
  cancellationType: 'TRY_CANCEL',
};
const PROMPTLY = { initialInterval: '100ms', maximumInterval: '2s' } as const;

/** A host with no worker for this long is left to its failsafe. */
const HOST_PATIENCE = '20s';

const POLICIES = {
  /** Safe to repeat, and bounded so that a fault in Smith ends the run. */
  step: { ...ALIVE, retry: { ...PROMPTLY, maximumAttempts: 10 } },
  /** A step that reads the registry. Parsing the largest can hold up the heartbeats for as long as ten attempts. */
  gates: { ...ALIVE, retry: { ...PROMPTLY, maximumAttempts: 40 } },
  /** The inject. If its worker is lost, it may have landed, so the run restores and stops. */
  once: { ...ALIVE, scheduleToStartTimeout: HOST_PATIENCE, retry: { maximumAttempts: 1 } },
  /** The record, which waits out a full disk. The restore bounds its own attempts. */
  untilDone: { ...ALIVE, retry: PROMPTLY },
} satisfies Record<string, ActivityOptions>;

/** With a `host`, only that host's workers get the activities. */
export function activities(policy: keyof typeof POLICIES, host: string | null = null): Activities {
  const pinned = host
    ? ({ taskQueue: hostQueue(workflowInfo().taskQueue, host), scheduleToStartTimeout: HOST_PATIENCE } as const)
    : {};
  return proxyActivities<Activities>({ ...POLICIES[policy], ...pinned });
}

/** A call is taken only once, so it is not tried again. Its workflow's own timeout bounds it. */
export const zoneActivities = (zone: string): ZoneActivities =>
  proxyActivities<ZoneActivities>({
    ...ALIVE,
    taskQueue: zoneQueue(workflowInfo().taskQueue, zone),
    scheduleToStartTimeout: '6s',
    heartbeatTimeout: '10s',
    retry: { maximumAttempts: 1 },
  });

/** Local, so that it runs at once on the worker that heard the signal, and cannot be handed to one that is frozen. */
export const { engageKillSwitch } = proxyLocalActivities<Pick<Activities, 'engageKillSwitch'>>({
  startToCloseTimeout: '10s',
  // While the root cannot be written, each new attempt waits on a timer, and holds up no other signal.
  localRetryThreshold: '1s',
  retry: { initialInterval: '2s', maximumInterval: '10s' },
});
