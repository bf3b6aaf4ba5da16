// This module begins a run that has passed its gates, if it has somebody's word for it.
import { loadSettings } from '../adapters/config/settings.js';
import type { Preflight, RunRequest, RunStatus } from '../domain/run.js';
import { beginRun } from '../run/open.js';
import { type Checked, refusedAt } from '../run/preflight.js';
import { mandateOf } from './approval/mandate.js';
import { currentExecution, type WorkerContext } from './context.js';

export interface Begun {
  preflight: Preflight;
  /** Absent for a run that was refused. */
  mandate?: Pick<RunStatus, 'requested_by' | 'approved_by' | 'to_sign' | 'game_day'>;
}

export async function begin(
  context: WorkerContext,
  runId: string,
  request: RunRequest,
  { preflight, target }: Checked,
): Promise<Begun> {
  if (!target) return { preflight };
  const mandate = await mandateOf(context, runId, request, target);
  if ('gate' in mandate) {
    const passed = preflight.gates.filter(({ gate }) => gate !== mandate.gate);
    return { preflight: refusedAt(target.id, mandate.gate, mandate.reason, target, passed).preflight };
  }

  const { requested_by, approved_by, to_sign, signatures, game_day: day } = mandate;
  const { slack } = loadSettings(context.root).settings;
  const execution = currentExecution();
  beginRun(context.root, runId, { target, slack, requested_by, execution, signatures, game_day: day?.id });
  const run = await context.driven(runId);
  if (day && day.announced !== 'not_reached') await run.note({ type: 'announced', how: day.announced });
  if (approved_by !== null) await run.note({ type: 'approved', by: approved_by });
  context.publish(runId, target, { type: 'run_started' });
  return { preflight, mandate: { requested_by, approved_by, to_sign, game_day: day?.id } };
}
