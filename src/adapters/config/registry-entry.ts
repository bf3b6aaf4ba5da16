// This module reads the entries of the registry one by one, so that a bad entry blocks only its own target.
import { isFields } from '../../domain/json.js';
import type { Env, Target } from '../../domain/target.js';
import { check, noValue, suggestion, withoutNulls } from './check.js';
import type { Flaw, Path, Problem } from './problem.js';
import { entrySchema, environment, OWN_KEYS, TARGET_ID } from './target-schema.js';
import { ACTION_KEYS, actionFlaws, contradictions, withDefaults } from './target.js';
import type { YamlFile } from './yaml-file.js';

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

/** What could be learnt of one entry. Its id and env are known even when it is broken, for the sake of the others. */
export interface EntryReading {
  path: Path;
  id: string | null;
  env: Env | undefined;
  target: Target | undefined;
  problems: Problem[];
  notices: Problem[];
}

export function checkDefaults(defaults: unknown): Flaw[] {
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
  const replaced = [...(entry.fault ? ACTION_KEYS : []), ...(entry.inject ? ['fault'] : [])];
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
  const merged: Mapping = { ...merge(entry, defaults), enabled: enabled.given, owner_signoff: signoff.given };
  const checked = check(entrySchema, merged);
  const target = checked.ok ? withDefaults(checked.value) : undefined;
  // What is wrong with a default is said once, at the default.
  const isOwn = ({ path: [key] }: Flaw): boolean => String(key) in entry || !(String(key) in merged);
  const asTyped = (flaw: Flaw): Flaw => (entry[String(flaw.path[0])] === null ? noValue(flaw.path) : flaw);
  const flaws = [
    ...(checked.ok ? [] : checked.flaws.filter(isOwn).map(asTyped)),
    ...actionFlaws(Object.keys(merged)).map(asTyped),
    ...(target ? contradictions(target) : []),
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

function twinFlaw(twinId: string | undefined, byId: Map<string, EntryReading[]>): Omit<Flaw, 'path'> | undefined {
  const fix = 'Name the staging target that proves the same fault first.';
  if (twinId === undefined) return { message: 'A prod target needs this key.', fix };
  const twin = byId.get(twinId)?.[0];
  if (twin) return twin.env === 'prod' ? { message: 'This names a prod target.', fix } : undefined;
  // Comparing every id with every other would be slow in a large registry.
  const staging = byId.size > 1000 ? [] : [...byId.keys()].filter((id) => byId.get(id)?.[0]?.env === 'staging');
  const meant = suggestion(twinId, staging);
  return { message: 'This names no target in the registry.', fix: meant ? `Did you mean ${meant}?` : fix };
}

/** Adds the problems that show only between entries: a shared id, and a twin that is none. */
export function checkRelations(file: YamlFile, entries: EntryReading[]): void {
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
    const flaw = target?.env === 'prod' && twinFlaw(target.staging_twin, byId);
    if (flaw) problems.push(file.locate({ path: [...path, 'staging_twin'], ...flaw }));
  }
}
