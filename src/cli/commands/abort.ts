// This module is `smith abort`, which engages the kill switch. Only what writes the file is imported here. Everything
// else loads once the file is on disk.
import { engageKillSwitch, readKillSwitch } from '../../adapters/root/kill-switch.js';
import { findRoot, fromRoot, type Root } from '../../adapters/root/root.js';
import type { Answer } from '../../domain/answers.js';
import { EXIT, type ExitCode, safeMessage, SmithError } from '../../domain/errors.js';
import type { Recovery } from '../../run/rescue.js';
import { type GlobalOptions, NO_ROOT, osUser } from '../context.js';
import { printProgress, printResult } from '../output.js';

interface AbortOptions extends GlobalOptions {
  reason?: string;
  by?: string;
}

/** False if there is no engine. With an `answer`, a worker has to write the file, so one must be there. */
async function broadcast(root: Root | undefined, answer: Answer | undefined): Promise<boolean> {
  const engine = await (await import('../../temporal/locate.js')).findEngine(root);
  if (!engine) return false;
  const [{ connectTo, explain, requireWorker }, { broadcastKill }] = await Promise.all([
    import('../../client.js'),
    import('../../temporal/control-client.js'),
  ]);
  const connected = await connectTo(engine);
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
}

const abortHere = async (root: Root): Promise<Recovery[]> =>
  (await import('../../run/rescue.js')).abortRuns(root, printProgress);

/** A root that cannot take the file can still have its fault undone. False if one is not restored. */
async function restoreUnwritten(root: Root): Promise<boolean> {
  try {
    const [recovered, { recoveryLine }] = await Promise.all([abortHere(root), import('../render/recovery.js')]);
    for (const recovery of recovered) printProgress(recoveryLine(recovery));
    return recovered.every(({ restore_confirmed }) => restore_confirmed);
  } catch (error) {
    printProgress(safeMessage(error));
    return !(error instanceof SmithError && error.exitCode === EXIT.unrecovered);
  }
}

export default async function abort(options: AbortOptions): Promise<ExitCode> {
  const root = findRoot(options.root);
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
    const isRestored = root ? restoreUnwritten(root) : true;
    try {
      if (!(await broadcast(root, { by, reason }))) throw unwritten;
    } catch (error) {
      throw (await isRestored) ? error : new SmithError(safeMessage(error), EXIT.unrecovered);
    }
    const code = (await isRestored) ? EXIT.ok : EXIT.unrecovered;
    printResult(
      options,
      { kill_switch: { engaged: true, reason }, broadcast: true },
      () => 'The kill signal was sent, and a worker is answering it.',
    );
    return code;
  }
  const [wasBroadcast, recovered, { recoveryExitCode, recoveryLine }] = await Promise.all([
    broadcast(root, undefined).catch(() => false),
    abortHere(root),
    import('../render/recovery.js'),
    import('../../adapters/evidence/kill-switch-trail.js')
      .then(({ auditKillSwitch }) => auditKillSwitch(root))
      .catch(() => undefined),
  ]);
  const told = wasBroadcast
    ? 'Every experiment and clone has been told.'
    : 'No engine was reached; workers and the failsafe read the file themselves.';
  const commit = `Commit and push ${fromRoot(root, root.killSwitch)} with the audit log, so that it holds in every clone and in CI.`;
  printResult(
    options,
    { kill_switch: { engaged: true, reason: readKillSwitch(root).reason }, broadcast: wasBroadcast, recovered },
    () =>
      [
        `The kill switch is engaged. ${told}`,
        ...recovered.map(recoveryLine),
        commit,
        '"smith status" shows the restore. To run again: smith resume --reason TEXT',
      ].join('\n'),
  );
  return recoveryExitCode(recovered);
}
