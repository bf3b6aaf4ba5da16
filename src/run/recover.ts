import { appendAudit } from '../adapters/evidence/audit-log.js';
import { fromRoot, type Root } from '../adapters/root/root.js';
import { RunFolder } from '../adapters/run/folder.js';
import { clearInflight, type Inflight, readInflight } from '../adapters/run/inflight.js';
import { clearUnrecovered, listUnrecovered } from '../adapters/run/unrecovered.js';
import { waitFor } from '../adapters/system/wait.js';
import { EXIT, SmithError } from '../domain/errors.js';
import { rescue } from './failsafe.js';
import { mayActOn, tryRestoreLock } from './restore.js';
import { Run } from './run.js';
import { undo } from './undo.js';

export interface Recovery {
  run_id: string;
  target: string;
  restore_confirmed: boolean;
  /** Why not. */
  detail: string | null;
  /** The record's path from the root. */
  record: string | null;
}

/** A live worker renews the lease every second. */
const SILENT_LEASE_MS = 3000;

function resultOf(folder: RunFolder, target: string, restoration = folder.read('undoing')?.restoration): Recovery {
  const outcome = folder.read('outcome');
  return {
    run_id: folder.id,
    target,
    restore_confirmed: restoration?.confirmed ?? true,
    detail: restoration?.detail ?? null,
    record: outcome?.outcome === 'recorded' ? outcome.record_path : null,
  };
}

function openHere(folder: RunFolder, target: string): Run {
  const run = Run.open(folder);
  if (!run) {
    const marker = fromRoot(folder.root, folder.root.inflight);
    throw new SmithError(
      `The pinned definition of the run ${folder.id} is gone, so Smith cannot restore it. Restore ${target} by hand, then delete ${marker}.`,
      EXIT.unrecovered,
    );
  }
  if (mayActOn(run)) return run;
  throw new SmithError(
    `${target} was injected from another host. Run "smith recover" there, or with that host's name in SMITH_HOST_ID if this one has replaced it.`,
    EXIT.unrecovered,
  );
}

async function recoverStranded(
  root: Root,
  { run_id, target }: Inflight,
  say: (line: string) => void,
): Promise<Recovery> {
  const folder = new RunFolder(root, run_id);
  if (!folder.has('outcome')) {
    const run = openHere(folder, target);
    if (!(await waitFor(() => folder.leaseAgeMs() > SILENT_LEASE_MS || folder.has('outcome'), SILENT_LEASE_MS + 200))) {
      throw new SmithError(
        `A live worker is driving the run ${run_id}. To end it now, run "smith abort".`,
        EXIT.refused,
      );
    }
    say(`Restoring ${target} with ${run.target.restore.name}, and confirming recovery…`);
    await rescue(run, 'recover', () => true);
  }
  clearInflight(root, run_id);
  return resultOf(folder, target);
}

/** The run's record stands as it is. The audit log says what came of the new attempt. */
async function recoverAgain(
  folder: RunFolder,
  target: string,
  by: string,
  say: (line: string) => void,
): Promise<Recovery> {
  const run = openHere(folder, target);
  const lock = tryRestoreLock(run);
  if (!lock) throw new SmithError(`Another process is restoring ${target} now. Wait for it.`, EXIT.refused);
  say(`Restoring ${target} with ${run.target.restore.name} again, and confirming recovery…`);
  const restoration = await undo(run, 'recover', () => lock.isHeld()).finally(() => lock.release());
  await appendAudit(folder.root, {
    event: 'recovery',
    target,
    run_id: folder.id,
    confirmed: restoration.confirmed,
    by,
  });
  if (restoration.confirmed) {
    clearUnrecovered(folder.root, folder.id);
    folder.remove('pinned');
  }
  folder.discardSpare();
  return resultOf(folder, target, restoration);
}

/** Restores the stranded run, if there is one, and then every run whose recovery was not confirmed. */
export async function recover(root: Root, by: string, say: (line: string) => void): Promise<Recovery[]> {
  const inflight = readInflight(root);
  const unrecovered = listUnrecovered(root).filter(({ run_id }) => run_id !== inflight?.run_id);
  const recoveries = inflight ? [await recoverStranded(root, inflight, say)] : [];
  for (const { run_id, target } of unrecovered)
    recoveries.push(await recoverAgain(new RunFolder(root, run_id), target, by, say));
  return recoveries;
}
