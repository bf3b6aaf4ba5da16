// This module is what a zone's real host answers to control. Each answer goes by the zone's own registry, scripts and
// secrets. A call only names a target, and must describe it exactly as the zone has it.

import { isDeepStrictEqual } from 'node:util';
import { examineHere } from '../doctor/examine.js';
import { mayBeLive, runsInFlight } from '../journal/current-run.js';
import { isKillSwitchEngaged } from '../journal/kill-switch.js';
import { isUnrecovered } from '../journal/state.js';
import { openRuns } from '../journal/store.js';
import { logError } from '../platform/log.js';
import type { Root } from '../platform/root.js';
import { readRegistryAhead } from '../registry/read-ahead.js';
import { loadRegistry } from '../registry/registry.js';
import { loadSettings } from '../registry/settings.js';
import { listServersHere } from '../rules/coverage/read-coverage.js';
import { scan, serversOf } from '../rules/scan/scan.js';
import { CHECKS, ZONE_GATES } from '../run/gates.js';
import type { Run } from '../run/open-run.js';
import { beginRun, openRun } from '../run/real-host.js';
import { restoreAgain } from '../run/rescue.js';
import type { GateResult } from '../run/run-request.js';
import { SmithError } from '../shared/errors.js';
import type { Target } from '../shared/target.js';
import { answerer, type Answers, type Entries, type Grant, type Signed, type Subject } from './calls.js';
import { differing, endOf, entriesOf, subjectOf, targetsOf } from './link.js';
import { type ZoneHost, ZoneRuns } from './zone-side.js';

const sameCommit = (zone: string): string => `Check out the same commit at control and on the host of ${zone}.`;

function ownTarget(root: Root, zone: string, { target: id, entry_hash, script_digests }: Subject): Target {
  const target = targetsOf(root, zone).find((each) => each.id === id);
  if (!target)
    throw new SmithError(`The registry of the zone ${zone} has no valid entry ${id} for it. ${sameCommit(zone)}`);
  const own = subjectOf(root, target);
  if (own.entry_hash !== entry_hash)
    throw new SmithError(`The registry of the zone ${zone} defines ${id} otherwise. ${sameCommit(zone)}`);
  if (isDeepStrictEqual(own.script_digests, script_digests)) return target;
  throw new SmithError(
    `The scripts of ${id} are not the same in the zone ${zone}. Keep them in the repository. ${sameCommit(zone)}`,
  );
}

function ownTargets(root: Root, zone: string, entries: Entries): Target[] {
  const [id] = differing(entriesOf(root, zone), entries);
  if (id === undefined) return targetsOf(root, zone);
  throw new SmithError(`The registry of the zone ${zone} differs in ${id}. ${sameCommit(zone)}`);
}

/** Only the zone's journals count here: the records in its checkout are control's, and may be old. */
function obstacleIn(root: Root, zone: string): string | undefined {
  if (isKillSwitchEngaged(root))
    return `The zone ${zone} has a KILL_SWITCH of its own. When it is safe, remove that file on its host.`;
  const open = openRuns(root);
  const unrecovered = open.find(({ state }) => isUnrecovered(state));
  if (unrecovered)
    return `The zone ${zone} has not confirmed the recovery of the run ${unrecovered.id}. On its host, run "smith recover", or "smith recover --mended --reason TEXT".`;
  const other = open.find(({ state }) => mayBeLive(state)) ?? runsInFlight(root).find(({ state }) => !state.stop);
  return other && `The run ${other.id} is still in flight in the zone ${zone}. Try again once it has ended there.`;
}

/** The target, if the zone itself consents to a run of it now. */
function admitted(root: Root, zone: string, subject: Subject): Target {
  const target = ownTarget(root, zone, subject);
  const input = { root, registry: loadRegistry(root), target, live: true, findObstacle: () => null };
  const withheld = [CHECKS.enrolled, CHECKS.owner_signoff, CHECKS.hard_deny]
    .map((check) => check(input))
    .find(({ passed }) => !passed);
  const refusal = withheld?.detail ?? obstacleIn(root, zone);
  if (refusal) throw new SmithError(refusal);
  return target;
}

async function checkGatesHere(root: Root, target: Target, live: boolean): Promise<GateResult[]> {
  const input = { root, registry: loadRegistry(root), target, live, findObstacle: () => null };
  const results: GateResult[] = [];
  for (const gate of ZONE_GATES) {
    const check = await CHECKS[gate](input);
    results.push({
      gate,
      ...check,
      detail: check.passed ? check.detail : `In the zone ${target.zone}: ${check.detail}`,
    });
    if (!check.passed) break;
  }
  return results;
}

function begin(root: Root, zone: string, grant: Grant): Run {
  const { run_id, at, earlier_faults, script_digests } = grant;
  const offsetMs = Date.now() - at;
  beginRun(root, run_id, {
    target: admitted(root, zone, grant),
    slack: loadSettings(root).settings.slack,
    requested_by: 'control',
    execution: '',
    shown_files: script_digests,
    grant: { offsetMs, earlier_faults },
  });
  const run = openRun(root, run_id);
  if (!run) throw new SmithError(`The zone ${zone} could not read the journal that it began. Check its disk.`);
  return run;
}

async function recoverHere(
  root: Root,
  zone: string,
  runId: string,
): Promise<{ confirmed: boolean; detail: string | null }> {
  const run = openRun(root, runId);
  if (!run?.state.pinned.grant) throw new SmithError(`The zone ${zone} has no journal of this run.`);
  if (!run.state.closed) throw new SmithError(`The run has not ended in the zone ${zone}. Try again.`);
  if (!isUnrecovered(run.state)) return { confirmed: true, detail: null };
  const { confirmed, detail = null } = await restoreAgain(run);
  await run.note({ type: 'recovery', confirmed });
  run.outside.tidy();
  return { confirmed, detail };
}

export interface Zone {
  answer(this: void, call: unknown): Promise<Signed>;
  leave(): Promise<void>;
}

export function openZone(root: Root, zone: string, notes: ZoneHost['notes']): Zone {
  const runs = new ZoneRuns({
    zone,
    notes,
    open: (runId) => openRun(root, runId),
    begin: (grant) => begin(root, zone, grant),
    onError: (error) => logError('could not end a run', error),
  });
  const withRegistry =
    <Question, Answer>(answer: (question: Question) => Answer | Promise<Answer>) =>
    async (question: Question): Promise<Answer> => {
      await readRegistryAhead(root);
      return answer(question);
    };
  const answers: Omit<Answers, 'hello'> = {
    grant: runs.grant,
    order: runs.order,
    entries: withRegistry(() => entriesOf(root, zone)),
    gates: withRegistry((subject) => checkGatesHere(root, admitted(root, zone, subject), subject.live)),
    recover: (runId) => recoverHere(root, zone, runId),
    doctor: withRegistry((subject) => examineHere(root, ownTarget(root, zone, subject), subject.watchSeconds)),
    rules: withRegistry((entries) => listServersHere(root, ownTargets(root, zone, entries))),
    scan: withRegistry(async (entries) => {
      const servers = serversOf(ownTargets(root, zone, entries));
      const { result, basis } = await scan({
        servers,
        home: root.home,
        ignore: loadSettings(root).settings.coverage.ignore,
      });
      return { result, ways: result.rules.map((rule) => basis.get(rule)?.ways ?? []) };
    }),
  };
  return { answer: answerer(endOf(root, zone, 'zone'), answers), leave: () => runs.leave() };
}
