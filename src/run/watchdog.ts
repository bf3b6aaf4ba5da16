import { isFailsafeArmed } from '../adapters/run/current.js';
import type { Probe } from '../adapters/sources/contract.js';
import { waitFor } from '../adapters/system/wait.js';
import type { AbortReason, Span, Stop, Timeline } from '../domain/timeline.js';
import { watchdogIssues } from '../domain/verdict/service-issues.js';
import { brokenFailoverMs, healthyAfterDetection, repeatLimitMs } from '../domain/verdict/service.js';
import { MAX_SPANS, SpanLog, TOO_MANY_CHANGES } from '../domain/verdict/spans.js';
import { armFailsafe } from './arming.js';
import { poll } from './polling.js';
import { restore } from './restore.js';
import type { Run } from './run.js';
import { type IsDriven, keepLease, outsideStop } from './vigil.js';

type Evidence = Pick<Timeline, 'service' | 'must_deny'>;

/** An inject that has not begun by then was lost with its worker. */
const INJECT_WAIT_MS = 60_000;
const STOP_CHECK_MS = 50;

/** Once the signals are in, the fault stays until the service has been seen again, and no outage is in doubt. */
function isSettled(run: Run, evidence: Evidence, injectAt: number): boolean {
  const { folder, rules } = run;
  const settledAt = folder.read('settled_at');
  const faultAt = folder.read('fault_at');
  if (settledAt === undefined || faultAt === undefined) return false;
  if (Date.now() > settledAt + repeatLimitMs(rules) + rules.failover_tolerance_seconds * 1000 + 1000) return true;
  const probe = folder.read('probe') ?? [];
  const isVouchedFor = (spans: Span[]): boolean =>
    (spans.at(-1)?.to ?? 0) >= settledAt && healthyAfterDetection(spans.slice(-1), probe, { injectAt, faultAt });
  const isBroken = brokenFailoverMs(evidence.service, rules, Date.now()) !== undefined;
  return (
    (!rules.expects_failover || isBroken || isVouchedFor(evidence.service)) &&
    (!rules.must_deny || isVouchedFor(evidence.must_deny))
  );
}

function tripOf(run: Run, evidence: Evidence, injectAt: number): Stop | undefined {
  const [tripped] = watchdogIssues(evidence, injectAt, run.rules);
  if (tripped) return { reason: tripped.kind as AbortReason, detail: tripped.sentence };
  return evidence.service.length + evidence.must_deny.length > MAX_SPANS ? TOO_MANY_CHANGES : undefined;
}

async function keepFailsafe(run: Run): Promise<void> {
  while (!(await waitFor(() => run.isWindowClosed(), 500, 100))) {
    if (!isFailsafeArmed(run.folder)) await armFailsafe(run, true);
  }
}

async function watchFault(run: Run, injectAt: number): Promise<void> {
  const { folder, target, sources } = run;
  const evidence = folder.read('service') ?? { service: [], must_deny: [] };
  const isOver = (): boolean => run.isWindowClosed();
  // The restore starts from here, because the fault may have cut the way to Temporal. The workflow then joins it.
  const end = (stop: Stop | undefined): void => {
    if (stop) restore(run, stop, 'workflow').catch(() => undefined);
  };
  const sample = (probe: Pick<Probe, 'read'>, log: SpanLog): Promise<void> =>
    poll({
      read: () => probe.read(),
      everySeconds: target.service_poll_interval_seconds,
      alsoAt: () => [folder.read('settled_at') ?? Infinity],
      isOver,
      onRead: (read) => {
        log.add(read);
        folder.write('service', evidence);
        end(
          tripOf(run, evidence, injectAt) ?? (isSettled(run, evidence, injectAt) ? { reason: 'observed' } : undefined),
        );
        return false;
      },
    });
  const overdue = (): Stop | undefined =>
    Date.now() >= injectAt + target.max_duration_seconds * 1000 ? { reason: 'max_duration' } : undefined;

  void keepFailsafe(run);
  await Promise.all([
    sample(sources.service, new SpanLog(evidence.service, injectAt, 'service')),
    sources.mustDeny && sample(sources.mustDeny, new SpanLog(evidence.must_deny, injectAt, 'must_deny')),
    waitFor(() => folder.read('stop') ?? outsideStop(run) ?? overdue(), Infinity, STOP_CHECK_MS).then(end),
  ]);
}

/**
 * The circuit breaker: samples the service from the inject to the restore, and ends the fault when it must or may.
 * It heeds no cancellation, since it is needed most when Temporal has given up on this worker.
 */
export async function watchdog(run: Run, isDriven: IsDriven): Promise<Stop> {
  const { folder } = run;
  let isDone = false;
  folder.write('watching', true);
  void keepLease(run, isDriven, () => isDone);
  try {
    await waitFor(() => folder.has('injection') || folder.has('stop'), INJECT_WAIT_MS, 10);
    const injection = folder.read('injection');
    if (injection) await watchFault(run, injection.at);
    return folder.read('stop') ?? { reason: 'interrupted' };
  } finally {
    isDone = true;
  }
}
