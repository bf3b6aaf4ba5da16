// This module reads `registry.yaml`, the allow-list of targets, entry by entry, so that a bad entry blocks only itself.

import type { Root } from '../platform/root.js';
import { byLine, describeProblem, type Flaw, type Path, type Problem } from '../platform/yaml/problem.js';
import { check, notAList, noValue, suggestion, topLevel, withoutNulls } from '../platform/yaml/schema-check.js';
import { type Loader, Unusable, type YamlFile, yamlLoader } from '../platform/yaml/yaml-file.js';
import { isFields } from '../shared/json.js';
import type { Env, Target } from '../shared/target.js';
import {
  ACTION_KEYS,
  actionFlaws,
  contradictions,
  drillEntrySchema,
  entrySchema,
  environment,
  FAULT_KEYS,
  OWN_KEYS,
  TARGET_ID,
  withDefaults,
} from './target-schema.js';

type Mapping = Record<string, unknown>;

/** Left blank, these would drop a safeguard in silence. An explicit `null` does drop them. */
const SAFEGUARDS = [
  'must_deny',
  'fault_check',
  'approvers',
  'signed_approval',
  'staging_pass_max_age_days',
  'resolve_sla_seconds',
];

/** Defaults that are written for faults. */
const NOT_FOR_DRILLS = [
  ...FAULT_KEYS,
  'service_probe',
  'max_duration_seconds',
  'min_hold_seconds',
  'staging_twin',
  'files',
];

/** What could be learnt of one entry. Its id and env are known even when it is broken, for the sake of the others. */
export interface EntryReading {
  path: Path;
  id: string | null;
  env: Env | undefined;
  target: Target | undefined;
  problems: Problem[];
  notices: Problem[];
}

function checkDefaults(defaults: unknown): Flaw[] {
  if (!isFields(defaults)) {
    return [{ path: ['defaults'], message: 'This is not keys and values.', fix: 'Write such as {timezone: UTC}.' }];
  }
  const keys = Object.keys(defaults);
  const checked = check(entrySchema, withoutNulls(defaults), ['defaults']);
  return [
    ...OWN_KEYS.filter((key) => keys.includes(key)).map((key) => ({
      path: ['defaults', key],
      message: 'This key cannot have a default.',
      fix: 'State it on each target.',
    })),
    // A required key that is not here is for each target to give.
    ...(checked.ok ? [] : checked.flaws.filter(({ path }) => (defaults[String(path[1])] ?? null) !== null)),
  ];
}

function readConsent(file: YamlFile, path: Path, value: unknown): { given: boolean; notices: Problem[] } {
  const typed = file.typedAt(path) ?? '';
  if (/^(true|True|TRUE)$/.test(typed)) return { given: true, notices: [] };
  if ((value ?? null) === null || /^(false|False|FALSE)$/.test(typed)) return { given: false, notices: [] };
  const message = 'Only the boolean true counts here, so this reads as false.';
  const fix = `Write ${String(path.at(-1))}: true, with no quotes, or false.`;
  return { given: false, notices: [file.locate({ path, message, fix })] };
}

function merge(entry: Mapping, defaults: Mapping): Mapping {
  // An entry's own way to inject replaces a default of the other sort.
  const replaced = [
    ...(entry.fault ? [...ACTION_KEYS, 'drill'] : []),
    ...(entry.inject ? ['fault', 'drill'] : []),
    ...(entry.drill ? NOT_FOR_DRILLS : []),
  ];
  const inherited = Object.entries(defaults).filter(([key]) => !replaced.includes(key));
  const merged = { ...Object.fromEntries(inherited), ...entry };
  if (isFields(entry.business_hours) && isFields(defaults.business_hours)) {
    merged.business_hours = { ...defaults.business_hours, ...entry.business_hours };
  }
  return withoutNulls(merged);
}

export function readEntry(file: YamlFile, index: number, entry: unknown, defaults: Mapping): EntryReading {
  const path = ['targets', index];
  if (!isFields(entry)) {
    const flaw = { path, message: 'This entry is not keys and values.', fix: 'Start it with "- id:", or remove it.' };
    return { path, id: null, env: undefined, target: undefined, problems: [file.locate(flaw)], notices: [] };
  }
  const enabled = readConsent(file, [...path, 'enabled'], entry.enabled);
  const signoff = readConsent(file, [...path, 'owner_signoff'], entry.owner_signoff);
  // It speaks of the drill, so people write it there too.
  const { harmless: inDrill, ...drill } = isFields(entry.drill) ? entry.drill : {};
  const [own, where] = inDrill === undefined ? [entry, path] : [{ ...entry, drill }, [...path, 'drill']];
  const harmless =
    readConsent(file, [...where, 'harmless'], inDrill ?? entry.harmless).given && entry.harmless !== false;
  const merged: Mapping = { ...merge(own, defaults), enabled: enabled.given, owner_signoff: signoff.given, harmless };
  const checked = check(merged.drill ? drillEntrySchema : entrySchema, merged);
  const target = checked.ok ? withDefaults(checked.value) : undefined;
  // What is wrong with a default is said once, at the default.
  const isOwn = ({ path: [key] }: Flaw): boolean => String(key) in entry || !(String(key) in merged);
  const asTyped = (flaw: Flaw): Flaw => (entry[String(flaw.path[0])] === null ? noValue(flaw.path) : flaw);
  const misplaced = actionFlaws(Object.keys(merged));
  const flaws = [
    ...(checked.ok ? [] : checked.flaws.filter(isOwn).map(asTyped)),
    ...misplaced.map(asTyped),
    ...(target && misplaced.length === 0 ? contradictions(target) : []),
    ...SAFEGUARDS.filter((key) => file.typedAt([...path, key]) === '').map((key) => noValue([key])),
  ];
  const id = typeof entry.id === 'string' || typeof entry.id === 'number' ? String(entry.id).trim().toLowerCase() : '';
  return {
    path,
    id: TARGET_ID.test(id) ? id : null,
    env: target?.env ?? environment.safeParse(merged.env).data,
    target,
    problems: flaws.map((flaw) => file.locate({ ...flaw, path: [...path, ...flaw.path] })),
    notices: [...enabled.notices, ...signoff.notices],
  };
}

function twinFlaw(
  { staging_twin: twinId, drill }: Target,
  byId: Map<string, EntryReading[]>,
): Omit<Flaw, 'path'> | undefined {
  const fix = 'Name the staging target that proves the same fault first.';
  // The routes that page people are seldom in staging, and a drill breaks nothing.
  if (twinId === undefined) return drill ? undefined : { message: 'A prod target needs this key.', fix };
  const twin = byId.get(twinId)?.[0];
  if (twin?.target && !twin.target.drill !== !drill)
    return drill
      ? { message: 'This names a fault, which is no rehearsal of a drill.', fix: 'Remove it: a drill needs no twin.' }
      : { message: 'This names a drill, which is no rehearsal of a fault.', fix };
  if (twin) return twin.env === 'prod' ? { message: 'This names a prod target.', fix } : undefined;
  // Comparing every id with every other would be slow in a large registry.
  const staging = byId.size > 1000 ? [] : [...byId.keys()].filter((id) => byId.get(id)?.[0]?.env === 'staging');
  const meant = suggestion(twinId, staging);
  return { message: 'This names no target in the registry.', fix: meant ? `Did you mean ${meant}?` : fix };
}

/** Adds the problems that show only between entries: a shared id, and a twin that is none. */
function checkRelations(file: YamlFile, entries: EntryReading[]): void {
  const byId = new Map<string, EntryReading[]>();
  for (const entry of entries) {
    if (entry.id !== null) byId.set(entry.id, [...(byId.get(entry.id) ?? []).slice(0, 1), entry]);
  }
  for (const entry of entries) {
    const { path, id, target, problems } = entry;
    const other = byId.get(id ?? '')?.find((namesake) => namesake !== entry);
    if (other) {
      const { line } = file.locate({ path: [...other.path, 'id'], message: '', fix: '' });
      const message = `This is a duplicate id: the target on line ${line} has it too.`;
      problems.push(file.locate({ path: [...path, 'id'], message, fix: 'Give each target an id of its own.' }));
    }
    const flaw = target?.env === 'prod' && twinFlaw(target, byId);
    if (flaw) problems.push(file.locate({ path: [...path, 'staging_twin'], ...flaw }));
  }
}

const MAX_TARGETS = 10_000;

export interface Registry {
  /** The valid entries, enabled or not, with defaults filled in. */
  targets: Target[];
  /** A bad entry blocks that target only. */
  broken: { id: string | null; problems: Problem[] }[];
  /** Problems of the whole file. With any, there are no targets. */
  problems: Problem[];
  /** Why an `enabled` or `owner_signoff` that is no boolean was read as false. */
  notices: { id: string; problem: Problem }[];
}

function refuseTooMany(count: number): void {
  if (count <= MAX_TARGETS) return;
  throw new Unusable('It holds more than the limit of 10,000 targets.', 'Divide them among several roots.');
}

/** Counts the dashes that start entries, since parsing that many would take seconds. */
function screen(text: string): void {
  const below = text.split(/^targets:.*/m)[1]?.split(/^[^\s#-]/m)[0] ?? '';
  const dash = /^ *-(?=\s)/m.exec(below)?.[0];
  if (dash) refuseTooMany(below.split(`\n${dash}`).length - 1);
}

export function readRegistry(file: YamlFile): Registry {
  const { top, problems } = topLevel(file, ['targets', 'defaults']);
  const { targets: listed = [], defaults = {} } = top;
  const typed: unknown[] = Array.isArray(listed) ? listed : [];
  refuseTooMany(typed.length);
  if (!Array.isArray(listed)) problems.push(file.locate(notAList('targets')));
  problems.push(...checkDefaults(defaults).map((flaw) => file.locate(flaw)));

  const entries = typed.map((entry, index) => readEntry(file, index, entry, isFields(defaults) ? defaults : {}));
  checkRelations(file, entries);
  for (const { path, problem } of file.flaws) {
    const owner = path[0] === 'targets' && typeof path[1] === 'number' ? entries[path[1]] : undefined;
    (owner?.problems ?? problems).push(problem);
  }

  const registry: Registry = { targets: [], broken: [], problems: problems.sort(byLine), notices: [] };
  for (const { id, target, problems: own, notices } of entries) {
    if (own.length > 0) {
      registry.broken.push({ id, problems: [...own, ...notices].sort(byLine) });
    } else if (target) {
      registry.notices.push(...notices.map((problem) => ({ id: target.id, problem })));
      if (problems.length === 0) registry.targets.push(target);
    }
  }
  return registry;
}

export const registryLoader: Loader<Registry> = yamlLoader<Registry>({
  path: (root) => root.registry,
  screen,
  read: readRegistry,
  unusable: (problem) => ({ targets: [], broken: [], problems: [problem], notices: [] }),
});

/**
 * An absent or empty file is an empty registry. The result is shared between calls, so do not change it. A worker
 * awaits `readRegistryAhead` first.
 */
export const loadRegistry: (root: Root) => Registry = registryLoader.load;

/** Every problem of the registry, a line each. */
export const describeProblems = ({ problems, broken, notices }: Registry): string[] =>
  [...problems, ...broken.flatMap((entry) => entry.problems), ...notices.map(({ problem }) => problem)].map(
    describeProblem,
  );
