// This module takes a person's answer to a drill, from `smith ack` or from the `acknowledge` signal.

import { isCodeOf } from '../drills/code.js';
import { currentRun } from '../journal/current-run.js';
import { isLocked, MAX_WRONG_CODES } from '../journal/state.js';
import type { Root } from '../platform/root.js';
import { oneLine, plural } from '../shared/text.js';
import { openRun } from './real-host.js';

export interface Acknowledgement {
  code: string;
  by: string;
  /** Absent means the one in flight. */
  runId?: string;
}

export type Acknowledged =
  /** `isAbsent`: this root shows no drill that is out. */
  { refusal: string; isAbsent?: true } | { run_id: string; target: string; by: string };

const LOCKED = `The drill has had ${MAX_WRONG_CODES} wrong codes, and takes no more. Run it again.`;

export async function acknowledge(root: Root, { code, by, runId }: Acknowledgement): Promise<Acknowledged> {
  const id = runId ?? currentRun(root)?.run_id;
  const run = id === undefined ? undefined : openRun(root, id);
  const seed = run?.state.pinned.code_seed;
  if (!run?.state.inject || run.state.stop || !seed)
    return {
      refusal: 'No drill is waiting for a code. If you were paged by one, it is over, and needs nothing more.',
      isAbsent: true,
    };
  if (!run.target.alert_source.some(({ type }) => type === 'person'))
    return { refusal: `The drill of ${run.target.id} has no person among its sources, so it needs no code.` };

  // The journal keeps the count, so guesses that are made at the same moment are bounded too.
  const isRight = isCodeOf(seed, code);
  if (isLocked(run.state)) return { refusal: LOCKED };
  if (!(await run.note(isRight ? { type: 'acknowledged', by: oneLine(by, 100) || 'unnamed' } : { type: 'wrong_code' })))
    return { refusal: "The run's journal could not be written." };
  const { acknowledged, wrongCodes } = run.state;
  if (isLocked(run.state)) return { refusal: LOCKED };
  if (isRight && acknowledged) return { run_id: run.id, target: run.target.id, by: acknowledged.by };
  const left = plural(Math.max(0, MAX_WRONG_CODES - wrongCodes), 'more wrong code');
  return { refusal: `That is not the code of the drill that is out. It stops after ${left}.` };
}
