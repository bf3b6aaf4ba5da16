// This module is `smith approve` and `smith decline`, for a run, a game day or a request for a higher clone cap.
import { setTimeout as sleep } from 'node:timers/promises';
import { findRoot } from '../../adapters/root/root.js';
import { connect, type Connected, explain, kindOf, queryStatus, requireWorker } from '../../client.js';
import { approvalStatement } from '../../domain/approval/signatures.js';
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import type { DayStatus } from '../../domain/game-day/day.js';
import type { RunStatus } from '../../domain/run.js';
import { oneLine } from '../../domain/text.js';
import { answerCapRequest, isCapRequestId, pendingCapRequests } from '../../temporal/cap-requests.js';
import { ask } from '../ask.js';
import { type GlobalOptions, osUser } from '../context.js';
import { printProgress, printResult } from '../output.js';
import { quotaReplyJson, quotaReplyText } from '../render/clones.js';
import { NOT_SIGNED } from '../sign-request.js';

interface DecideOptions extends GlobalOptions {
  decision: 'approve' | 'decline';
  by?: string;
  reason?: string;
  risk?: string;
  key?: string;
  print?: boolean;
}

type Status = RunStatus | DayStatus;

interface Payload {
  by: string;
  reason?: string;
  signature?: string;
}

const ACKNOWLEDGE_MS = 60_000;

/** With several waiting, a bare "approve" must not pick one. */
async function theOneWaiting(options: DecideOptions, { client, queue }: Connected): Promise<string> {
  const [{ current }, day, requests] = await Promise.all([
    ask(options, 'whereabouts', null),
    ask(options, 'gameDay', null),
    pendingCapRequests(client, queue).catch(() => []),
  ]);
  const waiting = [
    ...(current?.phase === 'awaiting_approval' ? [current.run_id] : []),
    ...(day?.phase === 'awaiting_approval' ? [day.id] : []),
    ...requests.map(({ id }) => id),
  ];
  if (waiting.length === 1 && waiting[0]) return waiting[0];
  throw new SmithError(
    waiting.length === 0
      ? 'Nothing is waiting for approval. "smith status" shows what is in flight.'
      : `Several are waiting: ${waiting.join(', ')}. Name one: "smith ${options.decision} ID".`,
    EXIT.usage,
  );
}

/** With no key at hand an approval goes unsigned, so that it is refused and the audit log says so. */
async function payloadFor(options: DecideOptions, id: string, { to_sign }: Status): Promise<Payload> {
  const { decision, key, reason, by = osUser() } = options;
  if (!to_sign && key !== undefined) printProgress(NOT_SIGNED);
  if (!to_sign || decision === 'decline') return { by, reason };
  const { definitions, execution } = to_sign;
  const { signWithOwnKey } = await import('../../adapters/signing/own-key.js');
  const listed = key === undefined ? await ask(options, 'signingKeys', null) : [];
  const signature = await signWithOwnKey(approvalStatement({ id, definitions }, execution), key, listed);
  if (signature === undefined && options.print)
    throw new SmithError(
      'This approval must be signed. Name a key with --key FILE, or add one to your agent.',
      EXIT.usage,
    );
  if (signature) printProgress(oneLine(`Signed for ${id}: ${definitions.map(({ target }) => target).join(', ')}.`));
  return { by, reason, signature };
}

/** A signal has no reply, so the workflow is asked whether it counted. Returns its status once it has. */
async function acknowledged(connected: Connected, id: string, before: Status, isApproval: boolean): Promise<Status> {
  for (const deadline = Date.now() + ACKNOWLEDGE_MS; Date.now() < deadline; await sleep(50)) {
    const status = await queryStatus<Status>(connected, id);
    const { ignored, phase, pending_answers, approved_by } = status;
    if (pending_answers > 0) continue;
    if (ignored && ignored.count !== before.ignored?.count)
      throw new SmithError(`The answer did not count. ${ignored.why}`, EXIT.refused);
    if (phase === 'awaiting_approval') continue;
    if (isApproval === (approved_by !== null)) return status;
    throw new SmithError('The answer did not count. The wait was over when it came.', EXIT.refused);
  }
  throw new SmithError('The answer was sent, but no worker has said whether it counted. See "smith watch".');
}

async function answerWaiting(options: DecideOptions, connected: Connected, id: string): Promise<void> {
  const { decision } = options;
  const what = (await kindOf(connected, id)) === 'run' ? 'run' : 'game day';
  const before = await queryStatus<Status>(connected, id);
  if (before.phase !== 'awaiting_approval')
    throw new SmithError(`The ${what} ${id} is not waiting for approval: its phase is ${before.phase}.`, EXIT.usage);
  const payload = await payloadFor(options, id, before);
  if (options.print) {
    printProgress(`Nothing was sent. In Temporal's UI, send ${oneLine(id)} the signal "approve" with this payload:`);
    return printResult(options, payload, () => JSON.stringify(payload));
  }
  // Signing can wait on a person, and others may have been refused meanwhile.
  const latest = payload.signature ? await queryStatus<Status>(connected, id) : before;
  await connected.client.workflow.getHandle(id).signal(decision, payload);
  const { approved_by } = await acknowledged(connected, id, latest, decision === 'approve');
  const by = approved_by ?? payload.by;
  const signed = payload.signature ? `, signed as ${oneLine(by)}` : '';
  printResult(
    options,
    { run_id: id, decision, by },
    () => `${decision === 'approve' ? 'Approved' : 'Declined'} ${id}${signed}.`,
  );
}

export default async function decide(options: DecideOptions, named: string | undefined): Promise<ExitCode> {
  const connected = await connect(findRoot(options.root));
  await requireWorker(connected);
  const id = named ?? (await theOneWaiting(options, connected));
  if (!isCapRequestId(id)) {
    await answerWaiting(options, connected, id).catch((error: unknown) => Promise.reject(explain(error)));
    return EXIT.ok;
  }
  const { decision, reason, risk, key, print, by = osUser() } = options;
  if (print || key !== undefined)
    throw new SmithError(`--print and --key are for runs and game days, and ${id} asks for a clone cap.`, EXIT.usage);
  const reply = await answerCapRequest(connected.client, connected.queue, id, { decision, by, reason, risk });
  printResult(options, quotaReplyJson(reply), () => quotaReplyText(reply));
  return EXIT.ok;
}
