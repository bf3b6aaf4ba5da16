// This module says why a run cannot vouch that the alert which its sources saw came from the rule that was followed.
// A run with such a doubt keeps its verdict, but proves no rule.

import { identityOf } from './history.js';
import { shownName } from './names.js';
import type { Rule } from './rules.js';
import { alertmanagerOf } from './servers.js';
import { onThePath, type RunSeen } from './sightings.js';
import type { Scene, Suspect } from './suspect.js';
import { statedName } from './wanted.js';
import { digestOf } from './witness.js';

/** `rules` are all that the server has now. */
export function doubtAbout(suspect: Suspect, scene: Scene, run: RunSeen, rules: Rule[]): string | null {
  const { rule, episode, isAmbiguous } = suspect;
  const { target, begun, until } = scene;
  const name = shownName(rule.name);
  const seen = onThePath(target, run).filter(({ seenAt }) => seenAt !== null);
  const matched = alertmanagerOf(target)?.match?.alertname;
  const isStated = statedName(target, rules) === rule.name;
  const watched = rules.filter((other) => matched === undefined || other.name === matched);

  const doubts = [
    isAmbiguous && `Several rules named ${name} fit this target, so add a label to its match that tells them apart`,
    seen.length > 0 &&
      (episode?.firingAt ?? Infinity) > until &&
      `The alert that was seen did not come from ${name} in this Prometheus`,
    episode && !begun.has(identityOf(episode.labels)) && `${name} was already pending before the fault`,
    !isStated &&
      seen.some((sighting) => sighting.name !== rule.name) &&
      `Not every source named ${name}, so put that name in each match`,
    seen.some(
      (sighting) =>
        sighting.name !== null && sighting.name !== rule.name && rules.some((other) => other.name === sighting.name),
    ) && `A source saw the alert of another rule than ${name}`,
    !run.glances.before && 'The rules could not be read before the fault',
    run.glances.before?.rules !== digestOf(watched) && 'The rules were edited during the run',
  ];
  const doubt = doubts.find((found) => typeof found === 'string');
  return doubt ? `${doubt}. This run proves no rule.` : null;
}
