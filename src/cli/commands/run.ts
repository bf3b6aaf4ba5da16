// This module is `smith run` for one target. Several go on to a game day.
import { findRoot, type Root } from '../../adapters/root/root.js';
import type { SignedRequest } from '../../domain/approval/signatures.js';
import { EXIT, type ExitCode, safeMessage, SmithError } from '../../domain/errors.js';
import { type Outcome, resultOf, type RunRequest } from '../../domain/run.js';
import { isTicket } from '../../domain/ticket.js';
import type { Engine } from '../../temporal/locate.js';
import { ask, chooseTarget } from '../ask.js';
import type { Detached, Ended, RunOptions } from '../attach.js';
import { osUser } from '../context.js';
import { theOneNamed } from '../game-day/selection.js';
import { checkJunitPath, writeJunit } from '../junit-file.js';
import { printDetached, printOutcome } from '../outcome.js';
import { printProgress } from '../output.js';
import { warning } from '../render/screen.js';
import { signRequest } from '../sign-request.js';
import { withEngine } from '../with-engine.js';

/** With no engine up, a run that its gates refuse is not worth starting one. */
async function refuseWithoutEngine(root: Root, request: RunRequest): Promise<Ended | undefined> {
  const [{ preview }, { auditRefusal }, { rescueStranded }, { recoveryLine }] = await Promise.all([
    import('../../run/preview.js'),
    import('../../run/refusal.js'),
    import('../../run/rescue.js'),
    import('../render/recovery.js'),
  ]);
  // No worker is there to meet a stranded fault.
  for (const recovery of await rescueStranded(root, printProgress)) printProgress(recoveryLine(recovery));
  const { preflight } = await preview(root, request.target, true);
  if (!preflight.refusal) return undefined;
  await auditRefusal(root, preflight.refusal, null, request.requested_by);
  return { outcome: preflight.refusal, preflight };
}

/** Bad configuration is left to the run itself, which checks the kill switch before it. */
async function signIfNeeded(options: RunOptions, id: string, target: string): Promise<SignedRequest | undefined> {
  const selected = await ask(options, 'select', { targets: [target] }).catch((error: unknown) => {
    if (error instanceof SmithError && error.exitCode === EXIT.usage && options.key === undefined) return undefined;
    throw error;
  });
  return selected && signRequest(options.key, id, selected);
}

/** A failure here comes after the run, so it is said and never changes its exit code. */
async function commentOn(ticket: string, root: Root | undefined, outcome: Outcome): Promise<void> {
  printProgress(`Commenting on ${ticket}…`);
  await import('../../run/ticket.js')
    .then(({ reportToTicket }) => reportToTicket(root, ticket, outcome))
    .catch((error: unknown) => printProgress(warning(`${ticket} has no comment. ${safeMessage(error)}`)));
}

export default async function run(options: RunOptions, words: string[]): Promise<ExitCode> {
  const word = theOneNamed(options, words);
  checkJunitPath(options);
  if (word === undefined) return (await import('../game-day/run.js')).runDay(options, words);

  const root = findRoot(options.root);
  const report = async (ended: Ended | Detached, ticket?: string): Promise<ExitCode> => {
    if ('detached' in ended) return printDetached(options, ended);
    await writeJunit(options.junit, [resultOf(ended.outcome)]);
    if (ticket && !ended.isCommented) await commentOn(ticket, root, ended.outcome);
    return printOutcome(options, ended.outcome, ended.preflight ? [ended.preflight, 'LIVE'] : undefined);
  };

  const target = await chooseTarget(options, word);
  if (typeof target !== 'string') return report({ outcome: target });
  const request: RunRequest = { target, requested_by: osUser(), ...(isTicket(word) && { ticket: word }) };
  const runOn = async (engine: Engine): Promise<ExitCode> => {
    const [client, { startAndFollow }] = await Promise.all([import('../../client.js'), import('../attach.js')]);
    const connected = await client.connectTo(engine);
    const id = client.newRunId(target);
    const signed = await signIfNeeded(options, id, target);
    return report(await startAndFollow(options, root, connected, id, { ...request, signed }), request.ticket);
  };
  return withEngine(root, runOn, async (local) => {
    const refused = await refuseWithoutEngine(local, request);
    return refused && report(refused, request.ticket);
  });
}
