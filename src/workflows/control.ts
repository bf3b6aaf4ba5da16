// This module is the control workflow, of which each installation has one that never ends.

import {
  allHandlersFinished,
  condition,
  continueAsNew,
  defineQuery,
  defineSignal,
  defineUpdate,
  getExternalWorkflowHandle,
  setCurrentDetails,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { type Answer, parseAnswer } from '../approvals/terms.js';
import { codeSpan } from '../shared/markup.js';
import { ANONYMOUS, CONTROL, type ControlState, EXPERIMENT, quotaId, type SlotClaim } from '../shared/protocol.js';
import { engageKillSwitch } from './policies.js';

/** Far below Temporal's limits, and quick for a standby worker to replay when a kill arrives. */
const HISTORY_LIMIT = 300;

/** The one-at-a-time slot, and the kill switch as a broadcast. */
export async function control(state: ControlState = { holder: null }): Promise<never> {
  const hold = (holder: string | null): void => {
    state.holder = holder;
    const slot = holder ? `In flight: ${codeSpan(holder)}` : 'No run is in flight.';
    setCurrentDetails(
      `**Send the signal \`kill\` to stop every experiment and clone, and engage the kill switch.** ${slot}`,
    );
  };
  // Signalling a closed workflow fails, and a failure that left a handler would close this one.
  const broadcast = (): Promise<unknown> =>
    Promise.allSettled(
      [state.holder, quotaId(workflowInfo().taskQueue)].flatMap((id) =>
        id ? getExternalWorkflowHandle(id).signal(EXPERIMENT.kill) : [],
      ),
    );
  const kill = async (answer: Answer): Promise<void> => {
    await Promise.allSettled([broadcast(), engageKillSwitch(answer)]);
  };

  hold(state.holder);
  // A kill counts whatever its payload.
  setHandler(defineSignal<[unknown]>(CONTROL.kill), (payload) => kill(parseAnswer(payload) ?? ANONYMOUS), {
    description: 'Stop every experiment and clone, and engage the kill switch.',
  });
  setHandler(defineSignal(CONTROL.killNoticed), async () => void (await broadcast()));
  setHandler(defineSignal<[unknown]>(CONTROL.releaseSlot), (runId) => {
    if (runId === state.holder) hold(null);
  });
  setHandler(defineUpdate<string | null, [SlotClaim | undefined]>(CONTROL.takeSlot), (claim) => {
    if (typeof claim?.run_id === 'string' && (state.holder === null || state.holder === claim.replacing))
      hold(claim.run_id);
    return state.holder;
  });
  setHandler(defineQuery<ControlState>(CONTROL.status), () => state);

  await condition(() => workflowInfo().historyLength > HISTORY_LIMIT && allHandlersFinished());
  return continueAsNew<typeof control>(state);
}
