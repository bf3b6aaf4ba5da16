// This module shows how a run would fare at its gates, without starting one.

import { loadSettings } from '../adapters/config/settings.js';
import type { Root } from '../adapters/root/root.js';
import { slackIsSetUp } from '../adapters/slack/post.js';
import { safeMessage } from '../domain/errors.js';
import type { Preflight } from '../domain/run.js';
import { findObstacle } from './obstacle.js';
import { checkGates, refusedAt } from './preflight.js';

export interface Preview {
  preflight: Preflight;
  /** Where the announcement would go; null with no Slack set up. */
  channel: string | null;
}

/** The gates as they stand, without taking the slot. Unless `live`, it writes nothing. */
export async function preview(root: Root, target: string, live = false): Promise<Preview> {
  const { preflight } = await checkGates(root, target, { live, findObstacle: () => findObstacle(root) });
  return { preflight, channel: slackIsSetUp() ? loadSettings(root).settings.slack.channel : null };
}

/** For a game day, where an entry that is not valid is one refusal among the others. */
export function previews(root: Root, targets: string[]): Promise<Preflight[]> {
  const preflightOf = async (target: string): Promise<Preflight> =>
    (await preview(root, target).catch((error: unknown) => refusedAt(target, 'enrolled', safeMessage(error))))
      .preflight;
  return Promise.all(targets.map(preflightOf));
}
