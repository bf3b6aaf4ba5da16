// This module puts the path of a run's alert into its journal. Only a worker does this, never the failsafe, and no
// restore waits for it.

import { isOrderly, tracesIn } from '../claims/clearing.js';
import { lostOracle } from '../claims/spans.js';
import { followAlerts } from '../rules/path/follow-alerts.js';
import { takeCheckpoint } from '../rules/path/history.js';
import type { Run } from '../run/open-run.js';

const NOTE_EVERY_MS = 1000;

export async function noteCheckpoint(run: Run, home: string, options?: { onlyWithoutHistory: true }): Promise<void> {
  const checkpoint = await takeCheckpoint(run.target, home, options);
  if (checkpoint) await run.note({ type: 'glance', glance: checkpoint });
}

/** Only for an alert that is about to miss its SLA, since the others need no diagnosis. */
export async function noteCheckpointWhileOverdue(run: Run, home: string, isCancelled: () => boolean): Promise<void> {
  if (!run.state.checkpoints.before) return;
  const isOver = (): boolean => isCancelled() || run.state.stop !== undefined;
  const leadMs = run.target.alert_sla_seconds * 1000 - NOTE_EVERY_MS;
  await run.waitFor(
    ({ evidence }) => isOver() || (evidence && run.now() >= evidence.earliestAt + leadMs),
    Infinity,
    100,
  );
  while (!isOver() && tracesIn(run.state).some(({ seen_at }) => seen_at === null)) {
    await Promise.all([noteCheckpoint(run, home), run.sleep(NOTE_EVERY_MS)]);
  }
}

export async function noteDrillCauses(run: Run): Promise<void> {
  const { drillPlan, inject, ending } = run.state;
  const causes = drillPlan && inject && !ending && isOrderly(run.state) && (await run.outside.drill?.causes(drillPlan));
  if (causes) await run.note({ type: 'drill_causes', causes });
}

/** For a server that keeps no history: as the restore begins, the alert is still active. Never rejects. */
export async function noteLastAlerts(run: Run, home: string): Promise<void> {
  if (!run.state.evidence?.sureAt || run.state.restoration || !isOrderly(run.state)) return;
  await noteCheckpoint(run, home, { onlyWithoutHistory: true }).catch(() => undefined);
}

export async function notePath(run: Run, home: string): Promise<void> {
  const { evidence, restoration, checkpoints, paths, ending, stop } = run.state;
  if (!evidence?.sureAt || !restoration || paths || ending) return;
  // A monitor that went quiet with the fault still answers, and may show why.
  const wentQuiet =
    stop?.stop.reason === 'oracle_lost' && (lostOracle(evidence.probe.spans)?.cause ?? 'unreadable') !== 'unreadable';
  if (!isOrderly(run.state) && !(wentQuiet && restoration.confirmed)) return;
  const sightings = evidence.alerts.map(({ trace, listed }) => ({
    showsDelivery: trace.shows_delivery,
    seenAt: trace.seen_at,
    name: trace.name,
    dismissed: trace.dismissed,
    listed,
    hasFailedNotice: trace.attempts !== undefined,
  }));
  const seen = { faultAt: evidence.earliestAt, restoreAt: restoration.started_at, sightings, checkpoints };
  const found = await followAlerts(run.target, home, seen);
  if (typeof found === 'string') await run.note({ type: 'alert_path_unknown', why: found });
  else if (found[0]) await run.note({ type: 'alert_path', path: found[0], others: found.slice(1) });
}
