// This module is one run, from the word that names its target to its outcome. Whoever asked for it attends it.
import { readFileSync, statSync } from 'node:fs';
import type { SignedRequest } from '../approvals/statements.js';
import type { Connected } from '../client.js';
import { decodeText } from '../platform/decode.js';
import { orNothing } from '../platform/files.js';
import type { Root } from '../platform/root.js';
import { warning } from '../platform/screen.js';
import type { Engine } from '../platform/temporal/locate.js';
import { isTicket, type Outcome, type RunRequest, type TurnedAway } from '../run/run-request.js';
import { EXIT, safeMessage, SmithError } from '../shared/errors.js';
import { askRoot, chooseTarget } from './ask.js';
import { osUser, type Say } from './caller.js';
import type { EngineKeeper } from './engine-keeper.js';
import { signRequest } from './sign-request.js';
import type { Ended, StartedRun } from './start-run.js';

/** `Left` is what `attend` gives if it leaves the run going. */
export interface Attendant<Left> {
  /** May turn the run away for its Slack messages. Without it, they are allowed. */
  askToAnnounce?: (connected: Connected, target: string) => Promise<TurnedAway | undefined>;
  attend: (run: StartedRun) => Promise<Ended | Left>;
}

export interface Requester<Left> {
  key?: string;
  say: Say;
  /** Once it is aborted, the run is not started. From the start on, aborting is up to the attendant. */
  signal?: AbortSignal;
  /** An attendant needs Temporal's client, which a run that is refused with no engine up never loads. */
  loadAttendant: () => Promise<Attendant<Left>>;
}

const withdrawn = (target: string): Ended => ({
  outcome: { outcome: 'declined', target, gate: 'cancelled', reason: 'The run was aborted before it started.' },
});

/** With no engine up, a run that its gates refuse is not worth starting one. */
async function refuseWithoutEngine(root: Root, request: RunRequest, say: Say): Promise<Ended | undefined> {
  const [{ preview }, { auditRefusal }, { recoveryLine, rescueStranded }] = await Promise.all([
    import('../run/preflight.js'),
    import('../run/publish.js'),
    import('../run/rescue.js'),
  ]);
  // No worker is there to meet a stranded fault.
  for (const recovery of await rescueStranded(root, say)) say(recoveryLine(recovery));
  const { preflight } = await preview(root, request.target, true);
  if (!preflight.refusal) return undefined;
  await auditRefusal(root, preflight.refusal, null, request.requested_by);
  return { outcome: preflight.refusal, preflight };
}

/** Saves loading the registry's schema, which takes as long as a run's way to its inject. The worker decides. */
const mayNeedSigning = ({ registry }: Root): boolean =>
  orNothing(() => statSync(registry).isFile() && decodeText(readFileSync(registry)).includes('signed_approval')) !==
  false;

/** Bad configuration is left to the run itself, which checks the kill switch before it. */
async function signIfNeeded(
  root: Root | undefined,
  { key, say }: Requester<unknown>,
  id: string,
  target: string,
): Promise<SignedRequest | undefined> {
  if (root && key === undefined && !mayNeedSigning(root)) return undefined;
  const selected = await askRoot(root, 'select', { targets: [target] }).catch((error: unknown) => {
    if (error instanceof SmithError && error.exitCode === EXIT.usage && key === undefined) return undefined;
    throw error;
  });
  return selected && signRequest(key, id, selected, say);
}

/** A failure here comes after the run, so it is said and never changes its exit code. */
async function commentOn(ticket: string, root: Root | undefined, outcome: Outcome, say: Say): Promise<void> {
  say(`Commenting on ${ticket}…`);
  await import('../run/linear.js')
    .then(({ reportToTicket }) => reportToTicket(root, ticket, outcome))
    .catch((error: unknown) => say(warning(`${ticket} has no comment. ${safeMessage(error)}`)));
}

async function runOn<Left>(
  engine: Engine,
  root: Root | undefined,
  request: RunRequest,
  requester: Requester<Left>,
): Promise<Ended | Left> {
  const { target } = request;
  const [client, { start }, { askToAnnounce, attend }] = await Promise.all([
    import('../client.js'),
    import('./start-run.js'),
    requester.loadAttendant(),
  ]);
  const connected = await client.connectTo(engine);
  try {
    const id = client.newRunId(target);
    const signed = await signIfNeeded(root, requester, id, target);
    if (!askToAnnounce) await client.requireWorker(connected);
    const objection = await askToAnnounce?.(connected, target);
    if (objection) return { outcome: objection };
    if (requester.signal?.aborted) return withdrawn(target);
    return await attend(start(root, connected, id, { ...request, signed }));
  } finally {
    await connected.close();
  }
}

/** `word` is a target's id, or a ticket that names one. */
export async function runTarget<Left extends { detached: string } = never>(
  keeper: EngineKeeper,
  word: string,
  requester: Requester<Left>,
): Promise<Ended | Left> {
  const { root } = keeper;
  const { say, signal } = requester;
  if (signal?.aborted) return withdrawn(word);
  const target = await chooseTarget(root, word, say);
  if (typeof target !== 'string') return { outcome: target };
  const request: RunRequest = { target, requested_by: osUser(), ...(isTicket(word) && { ticket: word }) };
  const ended = await keeper.use<Ended | Left>(
    say,
    (engine) => runOn(engine, root, request, requester),
    (local) => refuseWithoutEngine(local, request, say),
  );
  if (request.ticket && !('detached' in ended) && !ended.isCommented)
    await commentOn(request.ticket, root, ended.outcome, say);
  return ended;
}
