// This module is `smith recover`: it ends stranded runs, and tries again where a recovery was not confirmed.

import { appendAudit } from '../adapters/evidence/audit-log.js';
import type { UnrecoveredRecord } from '../adapters/evidence/unrecovered.js';
import type { Root } from '../adapters/root/root.js';
import { runsInFlight, runWithoutJournal, tidyRuns } from '../adapters/run/current.js';
import { clearInflight } from '../adapters/run/inflight.js';
import { privateFilesProblem } from '../adapters/run/places.js';
import { listUnrecovered } from '../adapters/run/unrecovered.js';
import { EXIT, SmithError } from '../domain/errors.js';
import { isUndone } from '../domain/journal/questions.js';
import { oneLine } from '../domain/text.js';
import { conclude } from './conclude.js';
import { openRun } from './open.js';
import { hasLostDriver, type Recovery, recoveryOf, rescue, type Say, SILENT_LEASE_MS } from './rescue.js';
import { giveUpRestoring, mayActOn, restoreInTurn } from './restore.js';
import type { Run } from './run.js';

const BY_HAND = 'restore it by hand, and then run "smith recover --mended --reason TEXT"';

const outOfReach = ({ run_id, target }: UnrecoveredRecord, run: Run | undefined): Recovery => ({
  run_id,
  target,
  restore_confirmed: false,
  detail: run
    ? `it was injected from another host. Run "smith recover" there, or here with that host's name in SMITH_HOST_ID; or ${BY_HAND}`
    : `this host has no journal of the run ${run_id}. Run "smith recover" where it ran; or ${BY_HAND}`,
  record: null,
});

/** The armed runs that have no outcome. It throws for one that is in good hands. */
async function abandonedRuns(root: Root): Promise<Run[]> {
  const problem = privateFilesProblem(root);
  if (problem) throw new SmithError(problem);
  const runs = runsInFlight(root).flatMap(({ id, state }) => (state.armed && openRun(root, id)) || []);
  for (const run of runs) {
    if (await run.waitFor((state) => hasLostDriver(run) || state.closed, SILENT_LEASE_MS + 200)) continue;
    throw new SmithError(`A live worker is driving the run ${run.id}. To end it now, run "smith abort".`, EXIT.refused);
  }
  return runs;
}

/** The run's record stands as it is. The audit log says what came of the new attempt. */
async function recoverAgain(root: Root, run: Run, by: string, say: Say): Promise<Recovery> {
  const { id: target, restore } = run.target;
  say(`Restoring ${target} with ${restore.name} again, and confirming recovery…`);
  const restoration = await restoreInTurn(run, 'recover', () => true);
  if (!restoration) throw new SmithError(`Another process is restoring ${target} now. Wait for it.`, EXIT.refused);
  const { confirmed } = restoration;
  await appendAudit(root, { event: 'recovery', target, run_id: run.id, confirmed, by });
  await run.note({ type: 'recovery', confirmed });
  return recoveryOf(run, restoration);
}

export async function recover(root: Root, by: string, say: Say): Promise<Recovery[]> {
  const recoveries: Recovery[] = [];
  const unrecovered = listUnrecovered(root);
  for (const run of await abandonedRuns(root)) {
    const isHere = mayActOn(run) || isUndone(run.state);
    recoveries.push(isHere ? await rescue(root, run, say) : outOfReach({ run_id: run.id, target: run.target.id }, run));
  }
  tidyRuns(root);
  const lost = runWithoutJournal(root);
  for (const listed of [...(lost ? [lost] : []), ...unrecovered]) {
    if (recoveries.some(({ run_id }) => run_id === listed.run_id)) continue;
    const run = openRun(root, listed.run_id);
    recoveries.push(run && mayActOn(run) ? await recoverAgain(root, run, by, say) : outOfReach(listed, run));
  }
  tidyRuns(root);
  return recoveries;
}

/** Takes a person's word that every unconfirmed fault is gone. A stranded one that this host can restore is restored first. */
export async function markMended(root: Root, by: string, reason: string, say: Say): Promise<Recovery[]> {
  const recoveries: Recovery[] = [];
  for (const run of await abandonedRuns(root)) {
    await run.stop({ reason: 'interrupted' }, 'recover');
    if (!mayActOn(run) && !isUndone(run.state))
      await giveUpRestoring(run, 'recover', 'the injecting host did not restore it');
    const recovery = await rescue(root, run, say);
    await conclude(run, 'recover');
    if (recovery.restore_confirmed) recoveries.push(recovery);
  }
  const lost = runWithoutJournal(root);
  for (const { run_id, target } of [...(lost ? [lost] : []), ...listUnrecovered(root)]) {
    await appendAudit(root, {
      event: 'recovery',
      target,
      run_id,
      confirmed: true,
      by,
      mended: true,
      reason: oneLine(reason, 500),
    });
    await openRun(root, run_id)?.note({ type: 'recovery', confirmed: true });
    clearInflight(root, run_id);
    recoveries.push({ run_id, target, restore_confirmed: true, detail: null, record: null, mended: true });
  }
  tidyRuns(root);
  return recoveries;
}
