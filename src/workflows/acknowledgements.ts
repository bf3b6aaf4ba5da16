// This module hears the `acknowledge` signal, and hands it to a worker, since no workflow may know a drill's code.
import { defineSignal, patched, setHandler, workflowInfo } from '@temporalio/workflow';
import type { Acknowledged } from '../run/acknowledge.js';
import { isFields } from '../shared/json.js';
import { EXPERIMENT } from '../shared/protocol.js';
import { oneLine } from '../shared/text.js';
import { activities } from './policies.js';

/** Each costs history, and a run takes far fewer wrong codes than this. */
const MAX_HEARD = 100;

const MALFORMED = 'The payload must be the code in quotes, or {"code": …, "by": …}.';

export function hearAcknowledgements(refuse: (why: string) => void): void {
  let heard = 0;
  async function hear(payload: unknown): Promise<void> {
    const { code, by }: { code?: unknown; by?: unknown } = isFields(payload) ? payload : { code: payload };
    if (typeof code !== 'string' || code.trim() === '') return refuse(MALFORMED);
    if (++heard > MAX_HEARD || !patched('acknowledge')) return refuse('The run takes no more codes.');
    const argument = {
      code: oneLine(code, 100),
      by: typeof by === 'string' ? oneLine(by, 100) : '',
      runId: workflowInfo().workflowId,
    };
    const answer = (await activities('step').answer({ topic: 'acknowledge', argument })) as Acknowledged;
    if ('refusal' in answer) refuse(answer.refusal);
  }
  setHandler(
    defineSignal<[unknown]>(EXPERIMENT.acknowledge),
    (payload) => void hear(payload).catch(() => refuse('No worker could check the code. Send it again.')),
    { description: 'Show that a drill reached you: {"code": "CODE", "by": "your name"}.' },
  );
}
