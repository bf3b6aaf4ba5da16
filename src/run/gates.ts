// This module holds the gates that a run must pass, each with its reason for a refusal and what to do about it.

import { closest, distance } from 'fastest-levenshtein';
import { actionProblems, unsetVariables } from '../adapters/actions/program.js';
import { quarantineOf } from '../adapters/clones/quarantine.js';
import { loadBlackouts } from '../adapters/config/blackouts.js';
import { describeProblem } from '../adapters/config/problem.js';
import type { Registry } from '../adapters/config/registry.js';
import { readRecords } from '../adapters/evidence/records.js';
import { stagingPassGate } from '../adapters/evidence/twin.js';
import { deniedKey } from '../adapters/faults/denied.js';
import { faultProblem } from '../adapters/faults/examine.js';
import { readKillSwitch } from '../adapters/root/kill-switch.js';
import { fromRoot, type Root } from '../adapters/root/root.js';
import { stateFolderWarning } from '../adapters/run/places.js';
import { openSources } from '../adapters/sources/index.js';
import { blackoutDuring, describeBusinessHours, withinBusinessHours } from '../domain/calendar.js';
import { safeMessage } from '../domain/errors.js';
import type { GATES } from '../domain/gate-id.js';
import { type GateCheck, cooldownCheck, pass, refuseAtGate } from '../domain/history-gates.js';
import { longestRunMs } from '../domain/run.js';
import { cardOf, type Target } from '../domain/target.js';
import { iso } from '../domain/text.js';
import type { Obstacle } from './obstacle.js';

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
  const twin = registry.targets.find(({ id, env }) => id === target.staging_twin && env === 'staging');
  if (!twin)
    return refuseAtGate(
      `The staging twin ${target.staging_twin} is not an enrolled staging target. Run "smith validate".`,
    );
  return stagingPassGate(root, target, twin);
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

export const CHECKS: Record<(typeof GATES)[number] | 'actions', (input: GateInput) => GateCheck | Promise<GateCheck>> =
  {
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
      const key = deniedKey(target)?.join('.');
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
      const sample = await openSources(target, root.home).probe.read();
      if (sample.status === 'unknown')
        return refuseAtGate(
          `The probe ${sample.detail}, so its status is unknown. "smith doctor" checks every source.`,
        );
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
      const [problem] = actionProblems(target, root.home);
      const refusal = problem ?? (live && target.fault ? await faultProblem(target.fault, root.home) : undefined);
      const unset = unsetVariables(target).join(', ');
      if (refusal) return refuseAtGate(refusal);
      return pass('every program can be run', unset && `Not set here, though listed in env: ${unset}.`);
    },
  };
