import { accessSync, constants, mkdirSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { writeOutFile } from '../../adapters/files/out-file.js';
import { findRoot, type Root } from '../../adapters/root/root.js';
import { EXIT, type ExitCode, safeMessage, SmithError } from '../../domain/errors.js';
import { type Outcome, resultOf, type RunRequest } from '../../domain/run.js';
import { isTicket } from '../../domain/ticket.js';
import { holdEmbedded } from '../../engine/transient.js';
import { type Engine, findEngine } from '../../temporal/locate.js';
import { chooseTarget } from '../ask.js';
import type { Ended, RunOptions } from '../attach.js';
import { NO_ROOT, osUser } from '../context.js';
import { printOutcome } from '../outcome.js';
import { printProgress, printResult } from '../output.js';
import { warning } from '../render/screen.js';

/** Found out before the fault, and not after it. */
function checkJunitPath({ junit, detach }: RunOptions): void {
  if (junit === undefined) return;
  if (detach) throw new SmithError('--junit needs the result, so it cannot go with --detach.', EXIT.usage);
  try {
    mkdirSync(dirname(junit), { recursive: true });
    accessSync(dirname(junit), constants.W_OK);
    if (junit !== '' && !statSync(junit, { throwIfNoEntry: false })?.isDirectory()) return;
  } catch {
    // Reported below.
  }
  throw new SmithError(
    `--junit names "${junit}", which cannot be written. Name a file in a folder that you may write to.`,
    EXIT.usage,
  );
}

/** With no engine up, a run that its gates refuse is not worth starting one. */
async function refuseWithoutEngine(root: Root, request: RunRequest): Promise<Ended | undefined> {
  const [{ preview }, { auditRefusal }] = await Promise.all([
    import('../../run/preview.js'),
    import('../../run/refusal.js'),
  ]);
  const { preflight } = await preview(root, request.target, true);
  if (!preflight.refusal) return undefined;
  await auditRefusal(root, preflight.refusal, null, request.requested_by);
  return { outcome: preflight.refusal, preflight };
}

/** Failures here come after the run, so they are said and never change its exit code. */
async function passOn(
  options: RunOptions,
  root: Root | undefined,
  outcome: Outcome,
  ticket: string | undefined,
): Promise<void> {
  const complain = (what: string) => (error: unknown) => printProgress(warning(`${what} ${safeMessage(error)}`));
  const { junit } = options;
  if (junit) {
    await import('../../domain/evidence/junit.js')
      .then(({ junitOf }) => writeOutFile(junit, [junitOf(resultOf(outcome))]))
      .catch(complain('The JUnit file was not written.'));
  }
  if (ticket) {
    printProgress(`Commenting on ${ticket}…`);
    await import('../../run/ticket.js')
      .then(({ reportToTicket }) => reportToTicket(root, ticket, outcome))
      .catch(complain(`${ticket} has no comment.`));
  }
}

export default async function run(options: RunOptions, word: string): Promise<ExitCode> {
  checkJunitPath(options);
  const root = findRoot(options.root);
  const report = async (ended: Ended, ticket?: string): Promise<ExitCode> => {
    if ('detached' in ended) {
      printResult(options, { run_id: ended.detached }, () => ended.detached);
      printProgress(`The run goes on. Follow it with "smith watch ${ended.detached}".`);
      return ended.wasInterrupted ? EXIT.aborted : EXIT.ok;
    }
    await passOn(options, root, ended.outcome, ended.isCommented ? undefined : ticket);
    return printOutcome(options, ended.outcome, ended.preflight ? [ended.preflight, 'LIVE'] : undefined);
  };

  const target = await chooseTarget(options, word);
  if (typeof target !== 'string') return report({ outcome: target });
  const request: RunRequest = { target, requested_by: osUser(), ...(isTicket(word) && { ticket: word }) };
  const runOn = async (engine: Engine): Promise<ExitCode> => {
    const [{ connectTo }, { startAndFollow }] = await Promise.all([import('../../client.js'), import('../attach.js')]);
    return report(await startAndFollow(options, root, await connectTo(engine), request), request.ticket);
  };

  const engine = await findEngine(root);
  if (engine && !engine.isTransient) return runOn(engine);
  if (!root) throw NO_ROOT;
  const refused = engine ? undefined : await refuseWithoutEngine(root, request);
  if (refused) return report(refused, request.ticket);
  const [held] = await Promise.all([holdEmbedded(root, printProgress), import('../attach.js')]);
  return runOn(held.engine).finally(held.release);
}
