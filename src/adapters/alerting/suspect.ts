// This module finds the alert that a run was about in Prometheus's history, and the rule that raised it. ALERTS does not
// name the rule, so where several share a name, each one's labels and expression are held against the alert.

import type { Target } from '../../domain/target.js';
import { type Episode, type History, identityOf, without } from './history.js';
import { fixedLabels, type Labels, type Rule } from './rules.js';
import { conflictingLabels, differencesFrom } from './wanted.js';

export interface Suspect {
  rule: Rule;
  /** Undefined if the rule raised no alert. */
  episode: Episode | undefined;
  differing: string[];
  /** Another rule of the same name may be the one. */
  isAmbiguous: boolean;
}

export interface Scene {
  target: Target;
  history: History;
  external: Labels;
  /** The identities of the alerts that began under the fault. */
  begun: Set<string>;
  /** When the last source saw an alert, or else the end of the fault. */
  until: number;
  /** Whether Alertmanager listed an alert that the target matches. */
  wasListed: boolean;
}

/** Of the alerts of one name that fit, only this many are traced back to a rule. */
const MAX_TRACED = 10;

async function raisersOf({ labels, pendingAt }: Episode, rules: Rule[], history: History): Promise<Rule[]> {
  const possible = rules.filter((rule) =>
    Object.entries(fixedLabels(rule)).every(([name, value]) => (labels[name] ?? '') === value),
  );
  if (possible.length < 2) return possible;
  const gaveIt = await Promise.all(
    possible.map(async (rule) => {
      const own = (all: Labels): string => identityOf(without(all, 'alertname', ...Object.keys(rule.labels)));
      const series = await history.at(rule.expression, pendingAt).catch(() => []);
      return series.some((one) => own(one) === own(labels));
    }),
  );
  return possible.filter((_, index) => gaveIt[index]);
}

/** `named` are all the rules of one name, and `likely` those of them to fall back on. */
export async function findSuspect(
  named: Rule[],
  likely: [Rule, ...Rule[]],
  episodes: Episode[],
  scene: Scene,
): Promise<Suspect> {
  const { target, history, external, begun, until, wasListed } = scene;
  // Relabelling on the way can add a label, so once Alertmanager has listed the alert, an absent one is no difference.
  const differences = wasListed ? conflictingLabels : differencesFrom;
  const isNew = ({ labels }: Episode): boolean => begun.has(identityOf(labels));
  const candidates = episodes
    .filter(({ pendingAt }) => pendingAt <= until)
    .map((episode) => ({ episode, differing: differences(target, { ...external, ...episode.labels }) }))
    .filter(({ episode, differing }) => differing.length === 0 || (!wasListed && isNew(episode)))
    .sort(
      (a, b) =>
        a.differing.length - b.differing.length ||
        Number(isNew(b.episode)) - Number(isNew(a.episode)) ||
        (a.episode.firingAt ?? Number.MAX_VALUE) - (b.episode.firingAt ?? Number.MAX_VALUE),
    );
  const [first, ...rest] = candidates;
  if (!first) return { rule: likely[0], episode: undefined, differing: [], isAmbiguous: likely.length > 1 };
  if (named.length === 1) return { rule: likely[0], ...first, isAmbiguous: false };

  const others = rest.filter(
    ({ episode, differing }) => differing.length === 0 && (episode.firingAt ?? Infinity) <= until,
  );
  const traced = [first, ...others].slice(0, MAX_TRACED);
  const raisers = await Promise.all(traced.map(({ episode }) => raisersOf(episode, named, history)));
  const rule = raisers[0]?.[0];
  const isAmbiguous = !rule || others.length >= MAX_TRACED || new Set(raisers.flat()).size > 1;
  return { rule: rule ?? likely[0], ...first, isAmbiguous };
}
