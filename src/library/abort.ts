// This module engages the kill switch. Only what writes the file is imported here. Everything else loads once the file
// is on disk.
import type { Answer } from '../approvals/terms.js';
import { engageKillSwitch, readKillSwitch } from '../journal/kill-switch.js';
import type { Root } from '../platform/root.js';
import type { Recovery } from '../run/rescue.js';
import { EXIT, safeMessage, SmithError } from '../shared/errors.js';
import { NO_ROOT, osUser, type Say } from './caller.js';

export interface AbortOptions {
  /** Why, for the status and the audit log. */
  reason?: string;
  /** Who, for the audit log. The default is the OS user. */
  by?: string;
}

export interface AbortResult {
  kill_switch: { engaged: true; reason: string | null };
  /** Whether an engine was told. */
  broadcast: boolean;
  /** The faults that nobody else took up. Absent if a worker had to write KILL_SWITCH. */
  recovered?: Recovery[];
}

/** False if there is no engine. With an `answer`, a worker has to write the file, so one must be there. */
async function broadcast(root: Root | undefined, answer: Answer | undefined): Promise<boolean> {
  const engine = await (await import('../platform/temporal/locate.js')).findEngine(root);
  if (!engine) return false;
  const [{ connectTo, explain, requireWorker }, { broadcastKill }] = await Promise.all([
    import('../client.js'),
    import('../platform/temporal/control-client.js'),
  ]);
  const connected = await connectTo(engine);
  try {
    await broadcastKill(connected.client, connected.queue, answer).catch((error: unknown) =>
      Promise.reject(explain(error)),
    );
    if (answer) {
      await requireWorker(connected).catch((error: unknown) => {
        throw new SmithError(
          `The kill signal is queued, and the failsafe restores a fault that no worker drives. ${safeMessage(error)}`,
        );
      });
    }
    return true;
  } finally {
    await connected.close();
  }
}

const abortHere = async (root: Root, say: Say): Promise<Recovery[]> =>
  (await import('../run/rescue.js')).abortRuns(root, say);

/** A root that cannot take the file can still have its fault undone. False if one is not restored. */
async function restoreUnwritten(root: Root, say: Say): Promise<boolean> {
  try {
    const [recovered, { recoveryLine }] = await Promise.all([abortHere(root, say), import('../run/rescue.js')]);
    for (const recovery of recovered) say(recoveryLine(recovery));
    return recovered.every(({ restore_confirmed }) => restore_confirmed);
  } catch (error) {
    say(safeMessage(error));
    return !(error instanceof SmithError && error.exitCode === EXIT.unrecovered);
  }
}

export async function abortAll(
  root: Root | undefined,
  options: AbortOptions,
  say: Say,
): Promise<{ result: AbortResult; isRestored: boolean }> {
  const { by = osUser(), reason = 'smith abort' } = options;
  let unwritten: unknown = NO_ROOT;
  try {
    if (root) {
      engageKillSwitch(root, by, reason);
      unwritten = undefined;
    }
  } catch (error) {
    unwritten = new SmithError(`KILL_SWITCH could not be written, and no engine is running. ${safeMessage(error)}`);
  }

  if (!root || unwritten) {
    const isRestored = root ? restoreUnwritten(root, say) : true;
    try {
      if (!(await broadcast(root, { by, reason }))) throw unwritten;
    } catch (error) {
      throw (await isRestored) ? error : new SmithError(safeMessage(error), EXIT.unrecovered);
    }
    return { result: { kill_switch: { engaged: true, reason }, broadcast: true }, isRestored: await isRestored };
  }
  const [wasBroadcast, recovered] = await Promise.all([
    broadcast(root, undefined).catch(() => false),
    abortHere(root, say),
    import('../evidence/kill-switch-trail.js')
      .then(({ auditKillSwitch }) => auditKillSwitch(root))
      .catch(() => undefined),
  ]);
  return {
    result: { kill_switch: { engaged: true, reason: readKillSwitch(root).reason }, broadcast: wasBroadcast, recovered },
    isRestored: recovered.every(({ restore_confirmed }) => restore_confirmed),
  };
}
