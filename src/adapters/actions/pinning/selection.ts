// This module chooses which of the user's files belong to a target's actions, within the limits on a pinned copy.

import { realpathSync } from 'node:fs';
import { dirname, isAbsolute, relative, resolve } from 'node:path';
import type { Action, Target } from '../../../domain/target.js';
import { actionsOf } from '../program.js';
import { isInside, isInstalled, isScript, isSettings, snapshotFile } from './kinds.js';
import type { Found, Survey } from './survey.js';

export const MAX_FILES = 500;
export const MAX_MEGABYTES = 32;

/** What parts a path from the rest of an argument, as in `--file=a.conf` or a command line for `sh -c`. */
export const SEPARATORS = String.raw`\s=;&|<>()'"@`;
const BETWEEN_WORDS = new RegExp(`[${SEPARATORS}]+`);

export interface Chosen extends Found {
  /** Its path from the root, or its absolute path if the registry gives one that lies outside the root. */
  key: string;
  /** The actions whose command lines name it. */
  namedBy: Action[];
}

export interface Selection {
  files: Chosen[];
  /** What did not fit. */
  leftOut: Chosen[];
}

/** Each word of a command line that may be a path. A program without a slash is looked up on PATH. */
function wordsOf({ run: [program = '', ...rest] }: Action, { fault }: Target): string[] {
  // A built-in fault carries its script in its arguments, and names files only in its settings.
  const given = fault ? rest.filter((argument) => /^\w+=.*$/.test(argument)) : rest;
  const words = given.flatMap((argument) => [argument, ...argument.split(BETWEEN_WORDS)]);
  return [...(program.includes('/') ? [program] : []), ...words.filter((word) => word !== '')];
}

function chosen(file: Found, { root }: Survey, isFixed: boolean): Chosen {
  const key = isFixed && !isInside(root.dir, file.path) ? file.path : relative(root.dir, file.path);
  return { ...file, key, namedBy: [] };
}

/** Anything in the root, and scripts elsewhere. A virtual environment's link to the host's Python is neither. */
function isUsers({ path, isCode }: Found, { root }: Survey, isFixed: boolean): boolean {
  if (!isInside(root.dir, path)) return isScript(path) && !(isFixed && isInstalled(path));
  if (!isCode || isScript(path)) return true;
  const real = realpathSync(path);
  return isInside(realpathSync(root.dir), real) || !isInstalled(real);
}

/** The programs, and the files that arguments name. */
export function namedFiles(target: Target, survey: Survey): Chosen[] {
  const named = new Map<string, Chosen>();
  const snapshot = snapshotFile(target, survey.root);
  for (const action of actionsOf(target)) {
    for (const word of new Set(wordsOf(action, target))) {
      const file = survey.file(resolve(survey.root.home, word));
      if (!file || file.path === snapshot || !isUsers(file, survey, isAbsolute(word))) continue;
      const entry = named.get(file.path) ?? chosen(file, survey, isAbsolute(word));
      entry.isCode ||= word === action.run[0];
      entry.namedBy.push(action);
      named.set(file.path, entry);
    }
  }
  return [...named.values()];
}

/** Whether a named file is something that the actions are given, rather than a state that `fault_check` looks at. */
export const isInput = ({ path, isCode, namedBy }: Chosen, { fault_check }: Target): boolean =>
  namedBy.length > 0 && (isCode || isSettings(path) || !namedBy.some((action) => action === fault_check));

function* withCode(named: Chosen[], survey: Survey): Generator<Chosen> {
  yield* named;
  const scripts = new Map(named.filter((file) => file.isCode).map((file) => [file.path, file]));
  for (const { path, key } of scripts.values()) {
    for (const file of survey.mentionedBy(path)) {
      if (scripts.has(file.path) || !isUsers(file, survey, true)) continue;
      const library = chosen(file, survey, isAbsolute(key));
      scripts.set(file.path, library);
      yield library;
    }
  }
  for (const { path, key } of scripts.values())
    for (const file of survey.codeUnder(dirname(path))) yield chosen(file, survey, isAbsolute(key));
}

function* withEverything(target: Target, survey: Survey): Generator<Chosen> {
  const { root } = survey;
  const named = namedFiles(target, survey);
  yield* withCode(named, survey);
  const folders = actionsOf(target)
    .flatMap((action) => wordsOf(action, target))
    .map((word) => resolve(root.home, word))
    .filter((path) => isInside(root.dir, path) && !isInside(path, root.home) && survey.isFolder(path));
  for (const file of folders.flatMap(survey.filesUnder)) yield chosen(file, survey, false);
  for (const { path, key, isCode } of named) {
    const beside = isCode ? survey.filesUnder(dirname(path)) : survey.filesIn(dirname(path));
    for (const file of beside) yield chosen(file, survey, isAbsolute(key));
  }
}

/** Takes files in order while they fit. The search ends at the first file beyond the limit on their number. */
function fitted(candidates: Iterable<Chosen>, skipped?: string): Selection {
  const selection: Selection = { files: [], leftOut: [] };
  const seen = new Set([skipped]);
  let room = MAX_MEGABYTES * 1024 * 1024;
  for (const file of candidates) {
    if (seen.has(file.path)) continue;
    seen.add(file.path);
    const isFull = selection.files.length === MAX_FILES;
    if (isFull || file.size > room) selection.leftOut.push(file);
    else {
      selection.files.push(file);
      room -= file.size;
    }
    if (isFull) break;
  }
  return selection;
}

/** Named files come first, then code, then the rest. */
export const filesToPin = (target: Target, survey: Survey): Selection =>
  fitted(withEverything(target, survey), snapshotFile(target, survey.root));

export const filesToHash = (inputs: Chosen[], survey: Survey): Chosen[] => fitted(withCode(inputs, survey)).files;
