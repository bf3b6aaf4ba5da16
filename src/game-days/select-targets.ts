// This module turns what an operator asks for into a game day's plan, from the registry and the records as they are now.
import { fingerprintsOf } from '../approvals/signers.js';
import { whyDue } from '../evidence/standing.js';
import { trustedRecords } from '../evidence/trust.js';
import { scriptsReader } from '../faults/scripts/pinned-scripts.js';
import { fromRoot, type Root } from '../platform/root.js';
import { describeProblem, type Problem } from '../platform/yaml/problem.js';
import { definitionHash } from '../registry/definition.js';
import { loadRegistry, type Registry } from '../registry/registry.js';
import { loadSettings } from '../registry/settings.js';
import { readLapses } from '../rules/coverage/read-coverage.js';
import { slackIsSetUp } from '../run/slack-post.js';
import { misuse } from '../shared/errors.js';
import { groupBy } from '../shared/group.js';
import { cardOf, type Target } from '../shared/target.js';
import { hasSelector, inOrder, type Planned, type GameDaySelection } from './day.js';

export interface Selected {
  plan: Planned[];
  /** Prod targets that fit, and were left out for want of `--prod`. */
  prod_left_out: string[];
  /** Entries that are not valid, so that nobody can tell whether they have the tag. */
  unreadable: string[];
  /** Where the announcement would go; null with no Slack set up. */
  channel: string | null;
  /** The fingerprints in `allowed_signers`, if the day must be signed. */
  keys: string[];
}

/** What keeps a target from being read at all. */
export const problemsOf = ({ problems, broken }: Registry, ids: string[]): Problem[] => [
  ...problems,
  ...broken.flatMap((entry) => (entry.id !== null && ids.includes(entry.id) ? entry.problems : [])),
];

export function planOf({ targets }: Registry, ids: string[]): Planned[] {
  const byId = new Map(targets.map((target) => [target.id, target]));
  return inOrder(ids, (id) => byId.get(id)).map((id) => {
    const target = byId.get(id);
    return target
      ? { target: id, definition_hash: definitionHash(target), card: cardOf(target) }
      : { target: id, definition_hash: null, card: null };
  });
}

async function dueAmong(root: Root, targets: Target[], isLive: boolean): Promise<Target[]> {
  const evidence = trustedRecords(root);
  const lapses = isLive ? await readLapses(root, targets, evidence) : undefined;
  const records = evidence.records.map(({ record }) => record);
  const history = groupBy(records, ({ target }) => target);
  const scriptsOf = scriptsReader(root);
  return targets.filter((target) => {
    const bar = {
      definitionHash: definitionHash(target),
      ...scriptsOf(target),
      retestDays: target.retest_days,
      nowMs: Date.now(),
    };
    return whyDue(history.get(target.id) ?? [], bar) !== undefined || lapses?.has(target.id);
  });
}

/** A mistyped tag must not pass for a day with nothing to do. */
function taggedAmong(targets: Target[], typed: string[]): Target[] {
  const tags = typed.map((tag) => tag.trim().toLowerCase());
  const known = new Set(targets.flatMap((target) => target.tags ?? []));
  const unknown = tags.find((tag) => !known.has(tag));
  if (unknown === undefined) return targets.filter((target) => target.tags?.some((tag) => tags.includes(tag)));
  const hint =
    known.size > 0 ? `The tags are: ${[...known].sort().join(', ')}.` : 'Give targets "tags" in the registry.';
  throw misuse(`No enabled target has the tag "${unknown}". ${hint}`);
}

async function fitting(
  root: Root,
  registry: Registry,
  { tags = [], due, live = false }: GameDaySelection,
): Promise<Target[]> {
  const enabled = registry.targets.filter((target) => target.enabled);
  if (enabled.length + registry.broken.length === 0)
    throw misuse(`No targets are enrolled and enabled. See ${fromRoot(root, root.readme)} to enroll one.`);
  const tagged = tags.length > 0 ? taggedAmong(enabled, tags) : enabled;
  return due ? dueAmong(root, tagged, live) : tagged;
}

/** It throws for bad configuration, as a run of one target does. */
export async function select(root: Root, selection: GameDaySelection): Promise<Selected> {
  const registry = loadRegistry(root);
  const { settings, problems: ofSettings } = loadSettings(root);
  const problems = [...problemsOf(registry, selection.targets), ...ofSettings];
  if (problems.length > 0) throw misuse(problems.map(describeProblem).join('\n'));

  const fit = hasSelector(selection) ? await fitting(root, registry, selection) : [];
  const isTaken = ({ id, env }: Target): boolean =>
    env !== 'prod' || selection.prod === true || selection.targets.includes(id);
  // A typo must not take a target out of the day unseen: it keeps a place, and is refused there.
  const broken = hasSelector(selection) ? registry.broken.map(({ id }) => id ?? '(no id)') : [];
  const isByTag = Boolean(selection.tags?.length);
  const plan = planOf(registry, [
    ...selection.targets,
    ...fit.filter(isTaken).map(({ id }) => id),
    ...(isByTag ? [] : broken),
  ]);
  const isSigned = plan.some(({ card }) => card?.signed_approval);
  return {
    plan,
    prod_left_out: fit.filter((target) => !isTaken(target)).map(({ id }) => id),
    unreadable: isByTag ? broken : [],
    channel: slackIsSetUp() ? settings.slack.channel : null,
    keys: isSigned ? fingerprintsOf(root) : [],
  };
}
