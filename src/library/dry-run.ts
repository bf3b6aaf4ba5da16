// This module checks a target's gates and describes its experiment, and changes nothing.
import type { Root } from '../platform/root.js';
import type { GateResult, Preflight, TurnedAway } from '../run/run-request.js';
import type { TargetCard } from '../shared/target.js';
import { askRoot, chooseTarget } from './ask.js';
import type { Say } from './caller.js';

export interface Ready {
  outcome: 'ready';
  target: string;
  gates: GateResult[];
  card: TargetCard;
}

type Checked = { result: Ready | TurnedAway; preflight: Preflight } | { result: TurnedAway; preflight?: undefined };

export async function dryRunTarget(root: Root | undefined, word: string, say: Say): Promise<Checked> {
  const target = await chooseTarget(root, word, say);
  if (typeof target !== 'string') return { result: target };
  const { preflight } = await askRoot(root, 'preview', target);
  const { refusal, gates, card } = preflight;
  return { result: refusal ? refusal : { outcome: 'ready', target, gates, card }, preflight };
}
