// This module reads what `smith enroll` was told, and refuses what it can before any server is asked.
import { existsSync } from 'node:fs';
import { isAbsolute, join, relative, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { faultSchema } from '../faults/fault-kinds.js';
import { keyOf } from '../platform/yaml/problem.js';
import { check } from '../platform/yaml/schema-check.js';
import type { Line } from '../registry/append-entry.js';
import { ACTION_KEYS, OWN_KEYS, targetId } from '../registry/target-schema.js';
import type { Labels } from '../rules/engines/engine.js';
import { misuse } from '../shared/errors.js';
import { type Fields, isFields } from '../shared/json.js';
import { refusalOf } from './registry-file.js';

const PATH_KEY = /^(socket|ssh_config|path|with|\w+_file)$/;

function split(flag: string, typed: string[]): [name: string, value: string][] {
  const pairs = typed.map((pair): [string, string] => {
    const [, name, value] = /^\s*([A-Za-z][\w.-]*|_[a-z][\w.-]*)\s*=\s*(\S.*)$/s.exec(pair.trimEnd()) ?? [];
    if (!name || !value || name.includes('__proto__')) throw misuse(`${flag} takes NAME=VALUE, with both parts.`);
    return [name, value];
  });
  const repeated = pairs.find(([name, value]) => pairs.some((other) => other[0] === name && other[1] !== value));
  if (repeated) throw misuse(`${flag} gives ${repeated[0]} twice. Keep one of the two.`);
  return pairs;
}

/** Quotes that were meant for PromQL, as in `server="b"`, are no part of the value. */
export const labelsFrom = (typed: string[]): Labels =>
  Object.fromEntries(split('--label', typed).map(([name, value]) => [name, value.replace(/^(["'])(.*)\1$/, '$2')]));

/** A list or a map is read as YAML. A number or boolean is one only where it prints as it was typed. */
function valueFrom(typed: string): unknown {
  if (/^(true|false)$/.test(typed)) return typed === 'true';
  if (Number.isFinite(Number(typed)) && String(Number(typed)) === typed) return Number(typed);
  const document = /^[[{]/.test(typed) ? parseDocument(typed, { schema: 'failsafe' }) : undefined;
  return document?.errors.length === 0 ? document.toJS() : typed;
}

/** Whatever `over` holds wins, but maps are joined, unless they are of two types. */
export function merged(under: unknown, over: unknown): unknown {
  if (!isFields(under) || !isFields(over) || (over.type && under.type && over.type !== under.type))
    return over ?? under;
  const keys = Object.keys({ ...under, ...over });
  return Object.fromEntries(keys.map((key) => [key, merged(under[key], over[key])]));
}

/** A shell completes a path from the current folder, and the registry reads it from its own. */
function fromHome(path: string, home: string): string {
  const isFromHere = !isAbsolute(path) && existsSync(path) && !existsSync(join(home, path));
  return isFromHere ? relative(home, resolve(path)) : path;
}

/** A name with no slash is looked up on the PATH, so a path must keep one. */
function programFromHome(program: unknown, home: string): unknown {
  if (typeof program !== 'string' || !program.includes('/')) return program;
  const path = fromHome(program, home);
  return path.includes('/') ? path : `./${path}`;
}

/** `a.b=c` gives `{a: {b: c}}`. */
function fieldsFrom(pairs: [string, string][], home: string, isLocal: (name: string) => boolean): Fields {
  return pairs.reduce<Fields>((fields, [name, typed]) => {
    const steps = name.split('.');
    const value = PATH_KEY.test(steps.at(-1) ?? '') && isLocal(name) ? fromHome(typed, home) : valueFrom(typed);
    return merged(
      fields,
      steps.reduceRight((inner, step) => ({ [step]: inner }), value),
    ) as Fields;
  }, {});
}

export function keysFrom(typed: string[], home: string): Fields {
  const keys = fieldsFrom(split('--key', typed), home, () => true);
  const own = OWN_KEYS.find((key) => key in keys);
  if (own === 'id') throw misuse('The id is the first argument, and no --key.');
  if (own) throw misuse(`Enrolling never sets ${own}. A person does, in a reviewed change to the registry.`);
  if ('fault' in keys)
    throw misuse('--key cannot set fault. Name a built-in fault with --fault, and its keys with --set.');
  return keys;
}

/** The scripts that `--key` gives, each with a name. A program with no arguments needs no brackets. */
export function actionsFrom(keys: Fields, id: string, home: string): Fields {
  const actions = ACTION_KEYS.filter((key) => key in keys).map((key): [string, Fields] => {
    const { run, ...rest }: Fields = isFields(keys[key]) ? keys[key] : { run: keys[key] };
    const [program, ...words] = [run].flat();
    const command = run === undefined ? {} : { run: [programFromHome(program, home), ...words] };
    return [key, { name: `${key}-${id}`, ...command, ...rest }];
  });
  return Object.fromEntries(actions);
}

export function faultFrom(type: string, typed: string[], home: string): Fields {
  const pairs = split('--set', typed);
  if (pairs.some(([name]) => name === 'type')) throw misuse('The type of the fault is --fault, and no --set.');
  const isRemote = pairs.some(([name]) => name === 'via.ssh' || name === 'via');
  const fault = {
    type: type.trim().toLowerCase(),
    ...fieldsFrom(pairs, home, (name) => !isRemote || name.startsWith('via.') || name === 'with'),
  };
  const checked = check(faultSchema, fault, ['fault']);
  if (checked.ok) return fault;
  throw refusalOf(checked.flaws.map((flaw) => ({ ...flaw, key: keyOf(flaw.path) })));
}

export function idFrom(typed: string): string {
  const checked = check(targetId, typed);
  if (checked.ok) return checked.value;
  throw misuse(`That id cannot be used. ${checked.flaws[0]?.fix}`);
}

/** How every new entry begins: switched off, whatever enrolling was told. */
export const firstLines = (id: string, owner: string | undefined): Line[] => [
  { key: 'id', value: id },
  { key: 'enabled', value: false, comment: 'Nothing runs until people set both of these to true.' },
  { key: 'owner_signoff', value: false },
  ...(owner ? [{ key: 'owner', value: owner }] : []),
];
