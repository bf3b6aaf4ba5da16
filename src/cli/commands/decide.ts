// This module is `smith approve` and `smith decline`, for a run, a game day or a request for a higher clone cap.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { approvalStatement } from '../../approvals/statements.js';
import type { Connected } from '../../client.js';
import { quotaReplyJson, quotaReplyText } from '../../clones/clone-screens.js';
import type { DayStatus } from '../../game-days/day.js';
import { NOT_SIGNED } from '../../library/sign-request.js';
import { printProgress, printResult } from '../../platform/output.js';
import { findRoot } from '../../platform/root.js';
import type { RunStatus } from '../../run/run-request.js';
import { EXIT, type ExitCode, misuse, SmithError } from '../../shared/errors.js';
import { oneLine } from '../../shared/text.js';
import { ask } from '../ask.js';
import { action, type GlobalOptions, KEY_HELP, osUser } from '../context.js';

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
  const { pendingCapRequests } = await import('../../clones/quota-client.js');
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
  throw misuse(
    waiting.length === 0
      ? 'Nothing is waiting for approval. "smith status" shows what is in flight.'
      : `Several are waiting: ${waiting.join(', ')}. Name one: "smith ${options.decision} ID".`,
  );
}

/** With no key at hand an approval goes unsigned, so that it is refused and the audit log says so. */
async function payloadFor(options: DecideOptions, id: string, { to_sign }: Status): Promise<Payload> {
  const { decision, key, reason, by = osUser() } = options;
  if (!to_sign && key !== undefined) printProgress(NOT_SIGNED);
  if (!to_sign || decision === 'decline') return { by, reason };
  const { definitions, execution } = to_sign;
  const { signWithOwnKey } = await import('../../approvals/signers.js');
  const listed = key === undefined ? await ask(options, 'signingKeys', null) : [];
  const signature = await signWithOwnKey(approvalStatement({ id, definitions }, execution), key, listed);
  if (signature === undefined && options.print)
    throw misuse('This approval must be signed. Name a key with --key FILE, or add one to your agent.');
  if (signature) printProgress(oneLine(`Signed for ${id}: ${definitions.map(({ target }) => target).join(', ')}.`));
  return { by, reason, signature };
}

/** A signal has no reply, so the workflow is asked whether it counted. Returns its status once it has. */
async function acknowledged(connected: Connected, id: string, before: Status, isApproval: boolean): Promise<Status> {
  const { queryStatus } = await import('../../client.js');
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
  const { kindOf, queryStatus } = await import('../../client.js');
  const { decision } = options;
  const what = (await kindOf(connected, id)) === 'run' ? 'run' : 'game day';
  const before = await queryStatus<Status>(connected, id);
  if (before.phase !== 'awaiting_approval')
    throw misuse(`The ${what} ${id} is not waiting for approval: its phase is ${before.phase}.`);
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
  const { connect, explain, requireWorker } = await import('../../client.js');
  const { answerCapRequest, isCapRequestId } = await import('../../clones/quota-client.js');
  const connected = await connect(findRoot(options.root));
  await requireWorker(connected);
  const id = named ?? (await theOneWaiting(options, connected));
  if (!isCapRequestId(id)) {
    await answerWaiting(options, connected, id).catch((error: unknown) => Promise.reject(explain(error)));
    return EXIT.ok;
  }
  const { decision, reason, risk, key, print, by = osUser() } = options;
  if (print || key !== undefined)
    throw misuse(`--print and --key are for runs and game days, and ${id} asks for a clone cap.`);
  const reply = await answerCapRequest(connected.client, connected.queue, id, { decision, by, reason, risk });
  printResult(options, quotaReplyJson(reply), () => quotaReplyText(reply));
  return EXIT.ok;
}

export function declare(command: Command): void {
  const decision = command.name();
  const isApproval = decision === 'approve';
  command
    .summary(isApproval ? 'let the waiting run inject' : 'end the waiting run without injecting')
    .description(
      `${isApproval ? 'Approve' : 'Decline'} the run, game day or request for a higher clone cap that is waiting.`,
    )
    .argument('[id]', "a run's, game day's or request's id (default: the one that is waiting)")
    .option('--by <name>', 'who decides, for the audit log (default: the OS user)')
    .option('--reason <text>', 'why, for the audit log')
    .option('--risk <class>', "for a project's clone cap: medium, high or critical")
    .setOptionValue('decision', decision)
    .addHelpText('after', `\nExample:\n  smith ${decision} --reason "checked with the on-call"`)
    .action(action(decide));
  if (!isApproval) return;
  command
    .option('--key <file>', `sign the approval with ${KEY_HELP}`)
    .option('--print', "send nothing, and print the payload to paste into Temporal's UI");
}
