// This module carries a drill out for a run, and tries one for the gates and for `smith doctor`.

import { join } from 'node:path';
import type { DrillTrace } from '../claims/timeline.js';
import { type ActionResult, type Launch, runAction } from '../faults/runner.js';
import { discardFile, orNothing, readText } from '../platform/files.js';
import { unknownFrom, Unreadable } from '../platform/http/failure.js';
import { packagePath } from '../platform/own-folders.js';
import type { ActionName } from '../run/outside.js';
import { safeMessage } from '../shared/errors.js';
import type { DrillSpec, Target } from '../shared/target.js';
import { openSources } from '../sources/open-sources.js';
import type { Sources } from '../sources/source-kind.js';
import { codeFrom, markFrom, newSeed } from './code.js';
import type { Drilling, DrillPlan } from './drill-kind.js';
import { carriesCode, drillKindOf } from './drill-kinds.js';

/** What `drill-process.ts` is to do. It travels in a variable, since anybody can read a command line. */
export interface Order {
  spec: DrillSpec;
  target: Drilling['target'];
  seed: string;
  /** Absent for the restore. */
  plan: DrillPlan | undefined;
  /** Where to say why it failed. */
  problemFile: string;
}

export const drillingOf = (target: Drilling['target'], home: string, seed: string): Drilling => ({
  target,
  home,
  code: codeFrom(seed),
  mark: markFrom(seed),
});

export const problemFrom = (error: unknown): string =>
  error instanceof Unreadable ? `The drill's destination ${unknownFrom(error).detail}.` : safeMessage(error);

export interface DrillSteps {
  /** A sentence is the refusal. */
  plan(): Promise<DrillPlan | string>;
  act(name: ActionName, plan: DrillPlan | undefined, launch: Launch): Promise<ActionResult>;
  /** Neither of these rejects: what cannot be read shows nothing. */
  hazard(plan: DrillPlan): Promise<string | undefined>;
  causes(plan: DrillPlan): Promise<DrillTrace['causes']>;
}

export function drillSteps(spec: DrillSpec, target: Target, home: () => string, seed: string): DrillSteps {
  const kind = drillKindOf(spec);
  const drilling = (): Drilling => drillingOf(target, home(), seed);

  async function inProcess(plan: DrillPlan | undefined, launch: Launch): Promise<ActionResult> {
    const problemFile = join(launch.stateFolder, 'drill-problem');
    const { id, owner, alert_sla_seconds, alert_source } = target;
    const order: Order = { spec, target: { id, owner, alert_sla_seconds, alert_source }, seed, plan, problemFile };
    // It is Smith's own program, so it gets what a source in this process would.
    const action = {
      ...launch.action,
      run: [process.execPath, packagePath('dist', 'drill.js')],
      env: Object.keys(process.env),
    };
    discardFile(problemFile);
    const result = await runAction({ ...launch, action, variables: { SMITH_DRILL: JSON.stringify(order) } });
    const why = orNothing(() => readText(problemFile));
    return result.ended === 'exited' && why ? { ...result, why } : result;
  }

  return {
    plan: () => kind.plan(spec, drilling()).catch(problemFrom),
    async act(name, plan, launch) {
      if (name === 'inject') return plan ? inProcess(plan, launch) : { ended: 'not_started' };
      // An event leaves nothing to undo, and the restore still takes its turn in the journal.
      if (!kind.lasting) return runAction({ ...launch, action: { ...launch.action, run: ['/bin/sh', '-c', ':'] } });
      if (name === 'restore') return inProcess(undefined, launch);
      const isOut = await kind.lasting.isOut(spec, drilling()).catch(() => undefined);
      return { ended: 'exited', code: isOut === undefined ? 2 : Number(!isOut) };
    },
    hazard: async (plan) => kind.lasting?.hazard(spec, drilling(), plan).catch(() => undefined),
    causes: async (plan) => (await kind.causes?.(spec, drilling(), plan).catch(() => [])) ?? [],
  };
}

/** Why the drill could not be sent now, with the fix. */
export async function drillProblem(target: Target, home: string): Promise<string | undefined> {
  const plan = target.drill && (await drillSteps(target.drill, target, () => home, newSeed()).plan());
  return typeof plan === 'string' ? plan : undefined;
}

/** A target's sources outside a run. A drill's get a code that nothing holds, as at a run's baseline. */
export const sourcesAtRest = (target: Target, home: string): Sources =>
  openSources(target, home, { code: carriesCode(target) ? codeFrom(newSeed()) : undefined });
