// This module takes the installation's one turn for a run or a game day, or says what stands in its way.
import { readDay } from '../adapters/game-day/day-file.js';
import { outcomeOfRun } from '../adapters/run/current.js';
import { findObstacle, type Obstacle } from '../run/obstacle.js';
import { isRunning, takeSlot } from '../temporal/control-client.js';
import type { WorkerContext } from './context.js';

export async function claimTurn({ root, client, queue }: WorkerContext, id: string): Promise<Obstacle | null> {
  const obstacle = findObstacle(root, id);
  if (obstacle) return obstacle;
  // The slot is free between two runs of a game day, and nothing else may slip in there.
  const day = readDay(root);
  const isOthers = day !== undefined && day.phase !== 'done' && id !== day.id && id !== day.current;
  if (isOthers && (await isRunning(client, day.id, day.execution))) return { run_id: day.id, why: 'in_flight' };
  const holder = await takeSlot(client, queue, id, (other) => outcomeOfRun(root, other) !== undefined);
  return holder === id ? null : { run_id: holder, why: 'in_flight' };
}
