// This module finds when Prometheus first had a sample with which a rule's expression matched.

import { without } from './history.js';
import type { Labels } from './rules.js';
import type { Scene, Suspect } from './suspect.js';
import { conflictingLabels } from './wanted.js';

/** Null if it never matched under the fault, and undefined if it could not be evaluated. */
export async function firstBadScrape(
  { rule, episode }: Suspect,
  { target, history }: Scene,
  faultAt: number,
  restoreAt: number,
): Promise<number | null | undefined> {
  const endAt = episode?.pendingAt ?? restoreAt;
  const series = await history.matches(rule.expression, faultAt, endAt);
  if (!series) return undefined;
  const isOurs = (labels: Labels): boolean =>
    episode
      ? Object.entries(labels).every(([name, value]) => episode.labels[name] === value)
      : conflictingLabels(target, labels).length === 0;
  const [first] = series
    .filter(({ labels }) => isOurs(without(labels, 'alertname', ...Object.keys(rule.labels))))
    .map(({ labels, times }) => ({ labels, at: times[0] ?? endAt }))
    .sort((a, b) => a.at - b.at);
  // A scrape is dated at its start and stored at its end, which for a frozen target is its timeout later.
  return first ? Math.min(endAt, first.at + (await history.scrapeMs(first.labels, first.at))) : null;
}
