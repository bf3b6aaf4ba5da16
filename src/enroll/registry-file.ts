// This module checks a new entry against the registry, and saves it only if the file then reads as before, plus that
// one target.
import { accessSync, constants, existsSync, realpathSync, statSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { replaceFile } from '../platform/files.js';
import { withLock } from '../platform/lock.js';
import { fromRoot, localFolder, type Root } from '../platform/root.js';
import { describeProblem, type Problem } from '../platform/yaml/problem.js';
import { parseBytes, readBytes, type YamlFile } from '../platform/yaml/yaml-file.js';
import { blockEntry, entryOf, type Line, withEntry } from '../registry/append-entry.js';
import { loadRegistry, readEntry, readRegistry, type Registry } from '../registry/registry.js';
import { EXIT, misuse, SmithError } from '../shared/errors.js';
import { type Fields, isFields } from '../shared/json.js';
import type { Target } from '../shared/target.js';

export interface RegistryFile {
  registry: Registry;
  defaults: Fields;
  bytes: Buffer;
  yaml: YamlFile;
}

/** The entry is sound, and the file has no safe place for it. */
export class NoPlace extends SmithError {
  constructor(file: string) {
    super(`Smith cannot add to the list of targets in ${file} as it is laid out. Add the entry by hand.`, EXIT.usage);
  }
}

export const entryText = (lines: Line[]): string => blockEntry(lines, '  - ').join('\n');

export function openRegistry(root: Root): RegistryFile {
  const registry = loadRegistry(root);
  const [problem] = registry.problems;
  if (problem) throw misuse(`Mend the registry first. ${describeProblem(problem)}`);
  const bytes = readBytes(root.registry);
  const yaml = parseBytes(fromRoot(root, root.registry), bytes);
  const defaults = isFields(yaml.value) && isFields(yaml.value.defaults) ? yaml.value.defaults : {};
  return { registry, defaults, bytes, yaml };
}

export function requireFreeId({ targets, broken }: Registry, id: string): void {
  if (![...targets, ...broken].some((entry) => entry.id === id)) return;
  throw misuse(`The registry has a target ${id} already. Choose another id, or edit that entry.`);
}

function flagFor(key: string): string {
  if (key.startsWith('fault.')) return key === 'fault.type' ? '--fault' : `--set ${key.slice('fault.'.length)}`;
  return key === 'owner' ? '--owner' : key === 'service_probe.url' ? '--service' : `--key ${key}`;
}

/** Words an entry's problems by the flags that they came from. */
export function refusalOf(problems: Pick<Problem, 'key' | 'message' | 'fix'>[]): SmithError {
  const lines = problems.map(
    ({ key, message, fix }) => `${flagFor(key.replace(/^targets\[\d+\]\./, ''))}: ${message} ${fix}`,
  );
  return misuse(lines.join('\n').replaceAll(', or check its indentation', ''));
}

export function targetOf({ yaml, defaults }: RegistryFile, lines: Line[]): Target {
  const { target, problems } = readEntry(yaml, Number.MAX_SAFE_INTEGER, entryOf(lines), defaults);
  if (!target || problems.length > 0) throw refusalOf(problems);
  return target;
}

/** The registry's bytes with the entry in them. */
function checkedBytes(root: Root, file: RegistryFile, lines: Line[]): Buffer {
  const name = fromRoot(root, root.registry);
  const target = targetOf(file, lines);
  requireFreeId(file.registry, target.id);
  const bytes = withEntry(file.bytes, lines);
  let after: Registry | undefined;
  try {
    after = bytes && readRegistry(parseBytes(name, bytes));
  } catch {
    throw new NoPlace(name);
  }
  const ownProblems = after?.broken.find(({ id }) => id === target.id)?.problems;
  if (ownProblems) throw refusalOf(ownProblems);
  // A prod entry that lacked only this twin is whole now, so there may be more targets, but never fewer.
  const now = new Map(after?.targets.map((each) => [each.id, each]));
  const isIntact = [...file.registry.targets, target].every((each) => isDeepStrictEqual(now.get(each.id), each));
  if (!bytes || !isIntact) throw new NoPlace(name);
  return bytes;
}

/** The file is read again, since a person may have edited it while Smith was asking. */
export function saveEntry(root: Root, lines: Line[]): Promise<void> {
  return withLock(localFolder(root, 'enroll-lock'), () => {
    const bytes = checkedBytes(root, openRegistry(root), lines);
    if (!existsSync(root.registry)) return replaceFile(root.registry, bytes);
    // Replacing a file would pass over its own permissions, and turn a link into a copy.
    const path = realpathSync(root.registry);
    accessSync(path, constants.W_OK);
    replaceFile(path, bytes, { like: statSync(path) });
  });
}
