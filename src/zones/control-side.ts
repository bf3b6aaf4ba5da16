// This module is control's part in a zone's run. It grants the run, gives the go-ahead once the zone's baseline is
// healthy, and relays between the two journals. It touches only its journal and an `Ask`, so it runs without Temporal.
//
// The zone injects only on the go-ahead, and control writes that down before it sends it. So before that line, silence
// means that nothing was injected. After it, the fault counts as live until the zone has signed its evidence.

import { needsApproval } from '../approvals/terms.js';
import type { Stop } from '../claims/timeline.js';
import { zoneEvidenceSchema } from '../evidence/record-schema.js';
import type { ZoneProgress } from '../journal/entries.js';
import { isLeaseExpired, isUndone, type JournalState } from '../journal/state.js';
import { conclude } from '../run/conclude.js';
import { interrupted, NOT_ALONE, stopOf, UNWRITTEN } from '../run/inject.js';
import type { Run } from '../run/open-run.js';
import { safeMessage } from '../shared/errors.js';
import type { Ask, Grant, News, Order } from './calls.js';

/** After this, an order counts as lost and the next is sent. Its answer is still taken if it comes. */
const REORDER_MS = 3000;
const RETRY_MS = 500;

/** The reasons to stop that nobody else would write down. */
function objectionTo(run: Run): Stop | undefined {
  const { state, target, outside } = run;
  const veto = outside.veto();
  if (veto) return veto;
  if (isLeaseExpired(state, run.now())) return interrupted('Control lost its worker or Temporal.');
  const silentMs = run.now() - (state.zone?.heardAt ?? run.now());
  return silentMs > target.failsafe_seconds * 1000 + REORDER_MS
    ? interrupted(`The zone ${target.zone} fell silent.`)
    : undefined;
}

export interface Granting {
  ask: Ask;
  /** Why the gates, or what the approver was shown, no longer hold. */
  recheck(this: void): Promise<string | undefined>;
  terms(this: void): Omit<Grant, 'run_id' | 'at'>;
}

/** Whoever reaches Temporal can have any activity run, so this goes by the journal and not by the workflow's order. */
async function grantAndGo(run: Run, { ask, recheck, terms }: Granting): Promise<Stop | undefined> {
  const { outside, target } = run;
  const { armed, announced, approved, pinned } = run.state;
  if (armed) return interrupted('The workflow came to the grant a second time, as after a reset.');
  if (needsApproval(target) && !approved) return interrupted('The run has no approval.');
  if (!announced && pinned.game_day === undefined) return interrupted('The run was not announced.');
  // Before the check, so that no edit can come between what is checked and what is signed.
  const granted = terms();
  const change = stopOf(run) ?? (await recheck());
  if (change) return typeof change === 'string' ? interrupted(change) : change;

  if (!(await run.note({ type: 'armed', host: 'zone', folder: null, scripts: null }))) return UNWRITTEN;
  if (outside.isAnotherFaultLive()) return NOT_ALONE;
  outside.markInflight();
  if (stopOf(run)) return stopOf(run);
  const { offsetMs } = await ask('grant', { ...granted, run_id: run.id, at: outside.clock.wallMs() });
  await run.note({ type: 'zone_granted', offsetMs });

  await run.waitFor(({ zone, stop }) => stop ?? zone?.progress?.phase === 'injecting');
  if (stopOf(run)) return stopOf(run);
  await outside.auditInject();
  return (await run.note({ type: 'zone_go' })) ? undefined : UNWRITTEN;
}

/** Returns once the go-ahead is written, or the run is stopped. `relay` must be running meanwhile. */
export async function grant(run: Run, granting: Granting): Promise<void> {
  const stop = await grantAndGo(run, granting).catch((error: unknown) => interrupted(safeMessage(error)));
  if (stop) await run.stop(stop, 'workflow');
}

/** Only the zone can say that it has seen enough, or that its service was harmed. */
function stopFor({ reason, detail }: Stop): Stop {
  const isOurs = ['kill_switch', 'blackout', 'cancelled'].includes(reason);
  return { reason: isOurs ? reason : 'interrupted', ...(detail !== undefined && { detail }) };
}

const orderIn = (id: string, { zone, stop }: JournalState): Order => ({
  run_id: id,
  go: zone?.goAt !== undefined,
  stop: stop ? stopFor(stop.stop) : null,
  seen: zone?.progress ?? null,
});

async function takeNews(run: Run, { progress, evidence }: News): Promise<void> {
  if (isUndone(run.state)) return;
  await run.note({ type: 'zone_news', progress });
  // Parsed, so that even a stolen key can say nothing of another target, or of who approved.
  if (evidence) await run.note({ type: 'zone_evidence', evidence: zoneEvidenceSchema.parse(evidence) });
}

/**
 * Keeps a granted run's lease in the zone, and passes on a stop at once, until the run has its outcome. It records the
 * run if its workflow is gone.
 */
export async function relay(run: Run, ask: Ask): Promise<void> {
  const look = async (): Promise<Order> => {
    const objection = run.state.stop ? undefined : objectionTo(run);
    if (objection) await run.stop(objection, 'workflow');
    return orderIn(run.id, run.state);
  };
  while (!isUndone(run.state)) {
    const order = await look();
    if (!run.state.zone) {
      await run.waitFor(({ zone, stop }) => zone ?? stop, RETRY_MS);
      continue;
    }
    let isAnswered = false;
    void ask('order', order)
      .then((news) => takeNews(run, news))
      .catch(() => run.sleep(RETRY_MS))
      .finally(() => (isAnswered = true));
    const hasMoreToSay = ({ zone, stop }: JournalState): boolean =>
      order.go !== (zone?.goAt !== undefined) || (!order.stop && (stop ?? objectionTo(run)) !== undefined);
    await run.waitFor((state) => isAnswered || isUndone(state) || hasMoreToSay(state), REORDER_MS);
  }
  // A zone that never had the go-ahead would otherwise wait for its lease to run out, and refuse runs until then.
  if (!run.state.zone?.evidence) void ask('order', orderIn(run.id, run.state)).catch(() => undefined);
  await run.waitFor((state) => state.closed ?? isLeaseExpired(state, run.now()), Infinity, 200);
  if (!run.state.closed) await conclude(run, 'recover');
}

export type Sighted = Pick<ZoneProgress, 'fault_at' | 'detected_at' | 'alerted_at'>;

/** What the zone has seen, on control's clock, once that is more than `known`; and the stop, once there is one. */
export async function awaitNews(
  run: Run,
  known: Sighted,
  isCancelled: () => boolean,
): Promise<{ sighted: Sighted; stop: Stop | null }> {
  const look = ({ zone, stop }: JournalState): { sighted: Sighted; stop: Stop | null } => {
    const { fault_at = null, detected_at = null, alerted_at = known.alerted_at } = zone?.progress ?? {};
    const here = (at: number | null): number | null => (at === null ? null : at - (zone?.offsetMs ?? 0));
    return {
      sighted: { fault_at: here(fault_at), detected_at: here(detected_at), alerted_at: alerted_at.map(here) },
      stop: stop?.stop ?? zone?.progress?.stop ?? null,
    };
  };
  const count = ({ fault_at, detected_at, alerted_at }: Sighted): number =>
    [fault_at, detected_at, ...alerted_at].filter((at) => at !== null).length;
  await run.waitFor((state) => look(state).stop ?? (count(look(state).sighted) > count(known) || isCancelled()));
  return look(run.state);
}
