// This module puts the path of a run's alert into its journal. Only a worker does this, never the failsafe, and it asks
// nothing between a stop and its restore.

import { followAlert } from '../adapters/alerting/follow.js';
import { glanceAt } from '../adapters/alerting/witness.js';
import { isOrderly, tracesIn } from '../run/clearing.js';
import type { Run } from '../run/run.js';

const GLANCE_EVERY_MS = 1000;

export async function noteGlance(run: Run, home: string): Promise<void> {
  const glance = await glanceAt(run.target, home);
  if (glance) await run.note({ type: 'glance', glance });
}

/** Only for an alert that is about to miss its SLA, since the others need no diagnosis. */
export async function glanceWhileOverdue(run: Run, home: string, isCancelled: () => boolean): Promise<void> {
  if (!run.state.glances.before) return;
  const isOver = (): boolean => isCancelled() || run.state.stop !== undefined;
  const leadMs = run.target.alert_sla_seconds * 1000 - GLANCE_EVERY_MS;
  await run.waitFor(
    ({ evidence }) => isOver() || (evidence && run.now() >= evidence.earliestAt + leadMs),
    Infinity,
    100,
  );
  while (!isOver() && tracesIn(run.state).some(({ seen_at }) => seen_at === null)) {
    await Promise.all([noteGlance(run, home), run.sleep(GLANCE_EVERY_MS)]);
  }
}

export async function notePath(run: Run, home: string): Promise<void> {
  const { evidence, restoration, glances, alertPath, ending } = run.state;
  if (!evidence?.sureAt || !restoration || !isOrderly(run.state) || alertPath || ending) return;
  const sightings = tracesIn(run.state).map(({ shows_delivery, seen_at, name, dismissed }) => ({
    showsDelivery: shows_delivery,
    seenAt: seen_at,
    name,
    dismissed,
  }));
  const seen = { faultAt: evidence.earliestAt, restoreAt: restoration.started_at, sightings, glances };
  const path = await followAlert(run.target, home, seen);
  if (path) await run.note({ type: 'alert_path', path });
}
