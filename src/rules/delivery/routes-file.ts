// This module reads the file that `--routes` names. People write a configuration more freely than the server prints
// it, so it is first put in the printed form.

import { readFileSync } from 'node:fs';
import * as z from 'zod';
import { describeProblem, type Flaw, type Path } from '../../platform/yaml/problem.js';
import { asUnusable, parseBytes, type YamlFile } from '../../platform/yaml/yaml-file.js';
import { misuse } from '../../shared/errors.js';
import { isFields } from '../../shared/json.js';
import { type Configuration, configurationFrom } from '../../sources/alertmanager/configuration.js';
import { testOf } from '../../sources/alertmanager/route-matchers.js';
import { ifReadable } from '../../sources/alertmanager/routes.js';

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const MATCHER = new RegExp(
  String.raw`^(${QUOTED}|[^\s"=!~,{}]+)\s*(=~|!~|!=|=)\s*(${QUOTED}|(?:[^"\\]|\\.|\\$)*)$`,
  's',
);

const ROUTE_KEYS =
  /^(receiver|match(_re|ers)?|continue|routes|labels|group_(by|wait|interval)|repeat_interval|(mute|active)_time_intervals)$/;
const INHIBIT_KEYS = /^((source|target)_match(_re|ers)?|equal|name)$/;

class Flawed extends Error {
  constructor(readonly flaw: Flaw) {
    super(flaw.message);
  }
}

/** One entry may hold several matchers, with or without braces and quotes. */
function printedMatchers(written: string, path: Path): string[] {
  const parts =
    written.replace(/^\s*\{|\}\s*$/g, '').match(new RegExp(String.raw`(?:${QUOTED}|\\.|[^,])+`, 'gs')) ?? [];
  return parts
    .filter((part) => part.trim() !== '')
    .map((part) => {
      const [, name, operator, value] = MATCHER.exec(part.trim()) ?? [];
      if (value === undefined)
        throw new Flawed({ path, message: 'This is not a matcher.', fix: 'Write it as name="value".' });
      // A backslash escapes only a quote, an n or itself. Any other is part of the value.
      const text = (value.startsWith('"') ? value.slice(1, -1) : value).replace(/\\["n\\]|\\/g, (found) =>
        found.padEnd(2, '\\'),
      );
      return `${name}${operator}"${text}"`;
    });
}

/** A misspelt `matchers` would leave a route or an inhibit rule that takes every alert. */
function checkKeys(fields: object, path: Path): void {
  const isRoute = path[0] === 'route' && (path.length === 1 || path.at(-2) === 'routes');
  const known = isRoute ? ROUTE_KEYS : path.at(-2) === 'inhibit_rules' ? INHIBIT_KEYS : undefined;
  const strange = known && Object.keys(fields).find((key) => !known.test(key));
  if (strange === undefined) return;
  const fix = 'Check its spelling and indentation.';
  throw new Flawed({ path: [...path, strange], message: 'Alertmanager has no such key here.', fix });
}

function printed(value: unknown, path: Path): unknown {
  if (Array.isArray(value)) {
    const isMatchers = /^(source_|target_)?matchers$/.test(String(path.at(-1)));
    return value.flatMap((item: unknown, index) =>
      isMatchers && typeof item === 'string'
        ? printedMatchers(item, [...path, index])
        : [printed(item, [...path, index])],
    );
  }
  if (isFields(value)) checkKeys(value, path);
  if (isFields(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, printed(item, [...path, key])]));
  const [parent, key] = path.slice(-2).map(String);
  const isLabel = /^(source_|target_)?match(_re)?$/.test(parent ?? '');
  if (typeof value !== 'string' && typeof value !== 'number' && typeof value !== 'boolean') return isLabel ? '' : null;
  const text = String(value);
  if (key === 'continue' && !isLabel)
    return /^(true|yes|y|on)$/i.test(text) || (/^(false|no|n|off)$/i.test(text) ? false : text);
  if (parent === 'weekdays') return text.toLowerCase();
  if (parent === 'months')
    return text.toLowerCase().replace(/[a-z]+/g, (name) => String(MONTHS.indexOf(name) + 1 || name));
  return text;
}

/** Alertmanager would refuse these, and they would make a scan's answer wrong. */
function checkNames({ forks, routing, receivers }: Configuration): void {
  const intervals = routing.intervals.map(({ name }) => name);
  for (const { route, path, condition } of forks) {
    if (condition.matchers?.some((matcher) => !ifReadable(() => testOf(matcher))))
      throw new Flawed({ path, message: 'A pattern of this route is not valid.', fix: 'Write it as RE2 takes it.' });
    if (!receivers.includes(route.receiver)) {
      throw new Flawed({
        path: [...path, 'receiver'],
        message: 'This route names no receiver that exists.',
        fix: 'Name one of those under receivers.',
      });
    }
    if ([...route.muteIntervals, ...route.activeIntervals].some((name) => !intervals.includes(name))) {
      throw new Flawed({
        path,
        message: 'This route names a time interval that does not exist.',
        fix: 'Define it under time_intervals.',
      });
    }
  }
}

function flawOf(error: unknown): Flaw {
  if (error instanceof Flawed) return error.flaw;
  if (!(error instanceof z.ZodError)) throw error;
  const message = "This is not as Alertmanager's configuration has it.";
  return {
    path: error.issues[0]?.path ?? [],
    message,
    fix: 'Give the file that holds route and receivers, and try it with "amtool check-config".',
  };
}

function load(file: string): YamlFile {
  try {
    return parseBytes(file, readFileSync(file));
  } catch (error) {
    const { line, message, fix } = asUnusable(error);
    throw misuse(describeProblem({ file, line, key: '', message, fix }));
  }
}

export function readRoutesFile(file: string): Configuration {
  const yaml = load(file);
  if (yaml.flaws[0]) throw misuse(describeProblem(yaml.flaws[0].problem));
  try {
    const configuration = configurationFrom(printed(yaml.value, []), (path) => ({
      file,
      line: yaml.locate({ path, message: '', fix: '' }).line ?? undefined,
    }));
    checkNames(configuration);
    return configuration;
  } catch (error) {
    throw misuse(describeProblem(yaml.locate(flawOf(error))));
  }
}
