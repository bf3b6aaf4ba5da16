// This module asks every zone how it stands, and draws the screen of `smith zone list`.

import manifest from '../../package.json' with { type: 'json' };
import type { Root } from '../platform/root.js';
import { paint, screen, table, warning } from '../platform/screen.js';
import { loadRegistry } from '../registry/registry.js';
import { safeMessage } from '../shared/errors.js';
import { minuteOf } from '../shared/text.js';
import { zonesWithKeys } from './keys.js';
import { differing, entriesOf, lastHeard, linkTo } from './link.js';

const NAMED = 5;

export interface ZoneState {
  zone: string;
  targets: number;
  answers: boolean;
  last_answered_at: string | null;
  version: string | null;
  /** Null if it does not answer now. */
  registry_agrees: boolean | null;
  /** What to do, and on which host. */
  problems: string[];
}

async function stateOf(root: Root, zone: string): Promise<ZoneState> {
  const ours = entriesOf(root, zone);
  const theirs = await linkTo(root, zone)('entries', null).catch(safeMessage);
  const answers = typeof theirs !== 'string';
  const ids = answers ? differing(ours, theirs) : [];
  const { at = null, version = null } = lastHeard(root, zone) ?? {};
  const problems = [
    !answers && theirs,
    answers &&
      version !== null &&
      version !== manifest.version &&
      `The zone ${zone} runs Smith ${version}, and control runs ${manifest.version}. Install the same version on both hosts.`,
    ids.length > 0 &&
      `The registry of ${zone} differs in ${ids.slice(0, NAMED).join(', ')}${ids.length > NAMED ? ', …' : ''}. Check out the same commit on both hosts.`,
  ].filter((problem) => typeof problem === 'string');
  const registry_agrees = answers ? ids.length === 0 : null;
  return { zone, targets: Object.keys(ours).length, answers, last_answered_at: at, version, registry_agrees, problems };
}

/** Every zone that has a key here, or that a target names. */
export function listZones(root: Root): Promise<ZoneState[]> {
  const named = loadRegistry(root).targets.flatMap(({ zone }) => zone ?? []);
  return Promise.all([...new Set([...zonesWithKeys(root), ...named])].sort().map((zone) => stateOf(root, zone)));
}

export function zonesScreen(zones: ZoneState[]): string {
  if (zones.length === 0) return 'There are no zones. "smith manual zones" says how to add one.';
  const rows = zones.map(({ zone, targets, answers, last_answered_at: at, version, registry_agrees }) => [
    zone,
    String(targets),
    answers ? 'now' : { text: at ? minuteOf(at) : 'never', colour: paint.red },
    version ?? 'unknown',
    registry_agrees === null ? 'unknown' : registry_agrees ? 'agrees' : { text: 'differs', colour: paint.red },
  ]);
  const problems = [...new Set(zones.flatMap(({ problems }) => problems))];
  return screen(
    'Zones',
    table(['Zone', 'Targets', 'Last answered', 'Version', 'Registry'], rows),
    problems.map(warning),
  );
}
