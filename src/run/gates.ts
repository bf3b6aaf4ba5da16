// This module holds the gates that a run must pass, each with its reason for a refusal, and the rule of one run at a
// time.

import { closest, distance } from 'fastest-levenshtein';
import { quarantineOf } from '../clones/quarantine.js';
import { deniedKeyOf } from '../drills/drill-kinds.js';
import { drillProblem, sourcesAtRest } from '../drills/steps.js';
import { readRecords } from '../evidence/records.js';
import { type GateCheck, cooldownCheck, pass, refuseAtGate } from '../evidence/standing.js';
import { stagingPassGate } from '../evidence/twin.js';
import { listUnrecovered } from '../evidence/unrecovered.js';
import { faultProblem } from '../faults/actions.js';
import { actionProblems, unsetVariables } from '../faults/program-check.js';
import { filesProblem } from '../faults/scripts/pinned-scripts.js';
import { describeRun, runsInFlight, runWithoutJournal } from '../journal/current-run.js';
import { readKillSwitch } from '../journal/kill-switch.js';
import { stateFolderWarning } from '../journal/run-folders.js';
import { isUndone } from '../journal/state.js';
import { fromRoot, type Root } from '../platform/root.js';
import { describeProblem } from '../platform/yaml/problem.js';
import { blackoutDuring, describeBusinessHours, loadBlackouts, withinBusinessHours } from '../registry/calendar.js';
import type { Registry } from '../registry/registry.js';
import { safeMessage } from '../shared/errors.js';
import { cardOf, type Target } from '../shared/target.js';
import { iso } from '../shared/text.js';
import { readBaselines } from '../sources/quiet.js';
import type { AlertSource } from '../sources/source-kind.js';
import { type GATES, longestRunMs } from './run-request.js';

export interface GateInput {
  root: Root;
  registry: Registry;
  target: Target;
  /** A live run takes the slot in here. */
  findObstacle: () => Obstacle | null | Promise<Obstacle | null>;
  /** A live run also needs a root that can take its record. A dry run writes and runs nothing. */
  live: boolean;
}

const OBSTACLES: Record<Obstacle['why'], string> = {
  in_flight: 'is in flight, and only one may be. Follow it with "smith watch".',
  stranded: 'is stranded, and its fault may be live. Run "smith recover".',
  in_zone:
    'is waiting for its zone to say that the fault has ended, and is then recorded. "smith zone list" shows whether the zone answers.',
  unrecovered:
    'was NOT RESTORED, and its fault may be live. Run "smith recover", or mend it by hand and run "smith recover --mended --reason TEXT".',
};

export function killSwitchCheck(root: Root): GateCheck {
  const { engaged, reason } = readKillSwitch(root);
  if (!engaged) return pass('not engaged');
  return refuseAtGate(
    `The kill switch is engaged${reason ? ` (${reason})` : ''}. When it is safe, run "smith resume --reason TEXT".`,
  );
}

export function notEnrolled(root: Root, registry: Registry, id: string): GateCheck {
  const guide = `See ${fromRoot(root, root.readme)} to enroll one.`;
  const ids = registry.targets.map((target) => target.id);
  if (ids.length === 0) return refuseAtGate(`No targets are enrolled. ${guide}`);
  const nearest = closest(id, ids);
  return refuseAtGate(
    `${id} is not in the registry. ${distance(id, nearest) <= 3 ? `Did you mean ${nearest}?` : `"smith list" shows the targets. ${guide}`}`,
  );
}

/** The registry's notice about a value such as "yes", which looks like consent and does not count as it. */
function noticeOn({ registry, target }: GateInput, key: string): string {
  const notice = registry.notices.find(({ id, problem }) => id === target.id && problem.key.endsWith(key));
  return notice ? ` ${describeProblem(notice.problem)}` : '';
}

function blackoutCheck({ root, target }: GateInput): GateCheck {
  const { windows, problems } = loadBlackouts(root);
  if (problems[0]) return refuseAtGate(`A malformed blackout file refuses every run. ${describeProblem(problems[0])}`);
  const now = Date.now();
  const window = blackoutDuring(windows, target, now, now + longestRunMs(cardOf(target)));
  if (!window) return pass('none before the run could end');
  const when =
    window.startMs <= now ? 'is in force' : `begins at ${iso(window.startMs)}, before this run is sure to end`;
  return refuseAtGate(`The blackout "${window.name}" ${when}. Try again after ${iso(window.endMs)}.`);
}

function stagingCheck({ root, registry, target }: GateInput): GateCheck {
  if (target.env === 'staging') return pass('not applicable to staging');
  if (target.drill && !target.staging_twin) return pass('not required of a drill');
  const twin = registry.targets.find(({ id, env }) => id === target.staging_twin && env === 'staging');
  if (!twin)
    return refuseAtGate(
      `The staging twin ${target.staging_twin} is not an enrolled staging target. Run "smith validate".`,
    );
  return stagingPassGate(root, target, twin);
}

/** A drill has no probe, and must not page anybody while its receipt could not be seen. */
async function sourcesCheck(alerts: AlertSource[]): Promise<GateCheck> {
  for (const { source, reading } of await readBaselines(alerts))
    if (reading.status === 'unknown') return refuseAtGate(`The alert source ${source.name} ${reading.detail}.`);
  return pass('none for a drill, and every alert source can be read');
}

function quarantineCheck({ root, target }: GateInput): GateCheck {
  try {
    const quarantine = quarantineOf(root, target.id);
    if (!quarantine) return pass('not quarantined');
    return refuseAtGate(
      quarantine.state === 'proposed'
        ? `Quarantine is proposed: ${quarantine.reason} Decide with "smith quarantine approve ${target.id}" or "smith quarantine reject ${target.id}".`
        : `${target.id} is in quarantine: ${quarantine.reason} Lift it with "smith quarantine release ${target.id}".`,
    );
  } catch (error) {
    return refuseAtGate(safeMessage(error));
  }
}

/** These read the target itself, so its zone checks them if it has one. */
export const ZONE_GATES = ['probe', 'actions'] as const;

export const CHECKS = {
  enrolled: (input) =>
    input.target.enabled
      ? pass('in the registry and enabled')
      : refuseAtGate(
          `${input.target.id} is not enabled. Set "enabled: true" in the registry.${noticeOn(input, 'enabled')}`,
        ),
  owner_signoff: (input) =>
    input.target.owner_signoff
      ? pass(`given by ${input.target.owner}`)
      : refuseAtGate(
          `The owner, ${input.target.owner}, has not signed off. Ask them to set "owner_signoff: true".${noticeOn(input, 'owner_signoff')}`,
        ),
  hard_deny: ({ target }) => {
    const key = deniedKeyOf(target)?.join('.');
    if (!key) return pass(`${target.system} is no secrets manager`);
    const what = key === 'system' ? `The system "${target.system}" is` : `The key ${key} names`;
    return refuseAtGate(`${what} a secrets manager, and those are never targets. No setting lifts this.`);
  },
  kill_switch: ({ root }) => killSwitchCheck(root),
  concurrency: async ({ root, findObstacle }) => {
    const obstacle = await findObstacle();
    return obstacle
      ? refuseAtGate(`The run ${obstacle.run_id} ${OBSTACLES[obstacle.why]}`)
      : pass('no other run is in flight', stateFolderWarning(root));
  },
  business_hours: ({ target }) => {
    if (!target.business_hours_only) return pass('not required');
    return withinBusinessHours(target, Date.now())
      ? pass(`inside ${describeBusinessHours(target)}`)
      : refuseAtGate(
          `It is outside business hours (${describeBusinessHours(target)}). Run it then, or change business_hours in the registry.`,
        );
  },
  blackout: blackoutCheck,
  staging_pass: stagingCheck,
  probe: async ({ root, target }) => {
    const { probe, alerts } = sourcesAtRest(target, root.home);
    if (!probe) return sourcesCheck(alerts);
    const sample = await probe.read();
    if (sample.status === 'unknown')
      return refuseAtGate(`The probe ${sample.detail}, so its status is unknown. "smith doctor" checks every source.`);
    return pass(
      `reads ${sample.status}`,
      sample.status === 'up' ? undefined : 'The baseline will abort the run unless the probe is up.',
    );
  },
  cooldown: ({ root, target }) => {
    if (target.cooldown_seconds === 0) return pass('none');
    const records = readRecords(root, { target: target.id }).records.map(({ record }) => record);
    return cooldownCheck(cardOf(target), records, Date.now());
  },
  quarantine: quarantineCheck,
  actions: async ({ root, target, live }) => {
    const problem =
      actionProblems(target, root.home)[0] ?? filesProblem(target, root) ?? (await drillProblem(target, root.home));
    const refusal = problem ?? (live && target.fault ? await faultProblem(target.fault, root.home) : undefined);
    const unset = unsetVariables(target).join(', ');
    if (refusal) return refuseAtGate(refusal);
    return pass(
      target.drill ? 'the drill can be sent' : 'every program can be run',
      unset && `Not set here, though listed in env: ${unset}.`,
    );
  },
} satisfies Record<(typeof GATES)[number] | 'actions', (input: GateInput) => GateCheck | Promise<GateCheck>>;

export interface Obstacle {
  run_id: string;
  why: 'in_flight' | 'stranded' | 'in_zone' | 'unrecovered';
}

/**
 * `asking` is a live run's id. For that, a run of this checkout which is not armed yet is left to the control workflow's
 * slot, which is taken atomically and knows whether its holder still runs.
 */
export function findObstacle(root: Root, asking?: string): Obstacle | null {
  const other = runsInFlight(root).find(
    ({ id, state }) => id !== asking && (!asking || state.armed || state.pinned.checkout !== root.dir),
  );
  if (other?.state.zone && other.state.stop && !isUndone(other.state)) return { run_id: other.id, why: 'in_zone' };
  const inFlight = other ? describeRun(other) : runWithoutJournal(root);
  if (inFlight) return { run_id: inFlight.run_id, why: inFlight.stranded ? 'stranded' : 'in_flight' };
  const [unrecovered] = listUnrecovered(root);
  return unrecovered ? { run_id: unrecovered.run_id, why: 'unrecovered' } : null;
}
