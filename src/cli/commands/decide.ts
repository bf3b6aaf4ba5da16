import { setTimeout as sleep } from 'node:timers/promises';
import { findRoot } from '../../adapters/root/root.js';
import { connect, type Connected, explain, queryRun, requireRun, requireWorker } from '../../client.js';
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { answerCapRequest, isCapRequestId, pendingCapRequests } from '../../temporal/cap-requests.js';
import { ask } from '../ask.js';
import { type GlobalOptions, osUser } from '../context.js';
import { printResult } from '../output.js';
import { quotaReplyJson, quotaReplyText } from '../render/clones.js';

interface DecideOptions extends GlobalOptions {
  decision: 'approve' | 'decline';
  by?: string;
  reason?: string;
  risk?: string;
}

const ACKNOWLEDGE_POLLS = 100;

/** With several waiting, a bare "approve" must not pick one. */
async function theOneWaiting(options: DecideOptions, { client, queue }: Connected): Promise<string> {
  const [{ current }, requests] = await Promise.all([
    ask(options, 'whereabouts', null),
    pendingCapRequests(client, queue).catch(() => []),
  ]);
  const waiting = [
    ...(current?.phase === 'awaiting_approval' ? [current.run_id] : []),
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

/** A signal has no reply, so the run is asked whether it counted. */
async function answerRun(
  { decision, reason }: DecideOptions,
  connected: Connected,
  runId: string,
  by: string,
): Promise<void> {
  const handle = await requireRun(connected, runId);
  const before = await queryRun(connected, runId);
  if (before.phase !== 'awaiting_approval') {
    throw new SmithError(`The run ${runId} is not waiting for approval: its phase is ${before.phase}.`, EXIT.usage);
  }
  await handle.signal(decision, { by, reason });
  for (let polls = 0; polls < ACKNOWLEDGE_POLLS; polls++) {
    const { ignored, phase } = await queryRun(connected, runId);
    if (ignored && ignored.count !== before.ignored?.count)
      throw new SmithError(`The answer did not count. ${ignored.why}`, EXIT.refused);
    if (phase !== 'awaiting_approval') return;
    await sleep(50);
  }
}

export default async function decide(options: DecideOptions, named: string | undefined): Promise<ExitCode> {
  const connected = await connect(findRoot(options.root));
  await requireWorker(connected);
  const { decision, reason, risk, by = osUser() } = options;
  const id = named ?? (await theOneWaiting(options, connected));
  if (isCapRequestId(id)) {
    const reply = await answerCapRequest(connected.client, connected.queue, id, { decision, by, reason, risk });
    printResult(options, quotaReplyJson(reply), () => quotaReplyText(reply));
  } else {
    await answerRun(options, connected, id, by).catch((error: unknown) => Promise.reject(explain(error)));
    printResult(
      options,
      { run_id: id, decision, by },
      () => `${decision === 'approve' ? 'Approved' : 'Declined'} ${id}.`,
    );
  }
  return EXIT.ok;
}
