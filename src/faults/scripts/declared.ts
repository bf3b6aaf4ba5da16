// This module gives the files of a target that declares them: its programs, and what it lists under `files`.

import { accessSync, constants, realpathSync } from 'node:fs';
import { isAbsolute, resolve } from 'node:path';
import type { Root } from '../../platform/root.js';
import { type Flaw, keyOf } from '../../platform/yaml/problem.js';
import type { Action, Target } from '../../shared/target.js';
import { sentFile } from '../actions.js';
import { actionsOf, scriptOf, sourceCommandsOf } from '../program-check.js';
import { isInside, smithsOwn, snapshotFile } from './file-kinds.js';
import { type Found, linkTarget, MAX_BYTES, MAX_FILES, MAX_MEGABYTES, statOf, type Survey } from './survey.js';

/** The user's own programs among these commands. One without a slash is on PATH, and so the host's. */
export function programsOf(commands: Action[], survey: Survey): Found[] {
  const words = commands.flatMap((command) => [command.run[0]?.includes('/') && command.run[0], scriptOf(command)]);
  return [...new Set(words)].flatMap((word) => {
    if (!word) return [];
    const file = survey.file(resolve(survey.root.home, word), isAbsolute(word));
    return file && survey.isUsers(file, isAbsolute(word)) ? { ...file, isCode: true } : [];
  });
}

/** A built-in fault's program is Smith's own. */
export const commandsOf = (target: Target): Action[] => [
  ...(target.fault ? [] : actionsOf(target)),
  ...sourceCommandsOf(target),
];

export function declaredFiles(target: Target, survey: Survey): Found[] {
  const listed = (target.files ?? []).flatMap((name) => survey.file(resolve(survey.root.home, name)) ?? []);
  const sent = target.fault && sentFile(target.fault);
  const ofFault = sent && survey.file(resolve(survey.root.home, sent), isAbsolute(sent));
  const files = [...listed, ...(ofFault ? [ofFault] : []), ...programsOf(commandsOf(target), survey)];
  return [...new Map(files.map((file) => [file.path, file])).values()];
}

function isReadable(path: string): boolean {
  try {
    accessSync(path, constants.R_OK);
    return true;
  } catch {
    return false;
  }
}

/** Why this path cannot be listed under `files`, and what to do about it. */
export function whyNotListable(path: string, target: Target, root: Root): Omit<Flaw, 'path'> | undefined {
  const flaw = (message: string, fix: string): Omit<Flaw, 'path'> => ({ message, fix });
  const outside = flaw('This file lies outside the root.', 'Move it in, or leave it out to have it used as it is.');
  const stats = statOf(path);
  if (!isInside(root.dir, path)) return outside;
  if (linkTarget(path)) return flaw('This is a symbolic link.', 'List the file that it leads to.');
  if (!stats)
    return flaw('This file does not exist.', "A path starts from the registry's folder, and takes no pattern.");
  if (stats.isDirectory()) return flaw('This is a folder.', 'List the files in it one by one.');
  if (!isInside(realpathSync(root.dir), realpathSync(path))) return outside;
  if (path === snapshotFile(target, root) || smithsOwn(root).some((own) => isInside(own, path)))
    return flaw("This is the snapshot or one of Smith's own files, which are always read live.", 'Leave it out.');
  if (!stats.isFile() || !isReadable(path))
    return flaw('This is not a file that Smith can read.', 'Make it readable, or leave it out.');
  return undefined;
}

/** The paths of the flaws start at the target's entry. */
export function filesFlaws(target: Target, root: Root): Flaw[] {
  const paths = (target.files ?? []).map((name) => resolve(root.home, name));
  const flaws = paths.flatMap((path, index): Flaw[] => {
    const flaw = whyNotListable(path, target, root);
    return flaw ? [{ path: ['files', index], ...flaw }] : [];
  });
  const bytes = [...new Set(paths)].reduce((total, path) => total + (statOf(path)?.size ?? 0), 0);
  if (flaws.length > 0 || (paths.length <= MAX_FILES && bytes <= MAX_BYTES)) return flaws;
  const message = `This is more than a run can pin, which is ${MAX_FILES} files and ${MAX_MEGABYTES} MB in all.`;
  return [{ path: ['files'], message, fix: 'Keep large files outside the work tree, and leave them out.' }];
}

/** The first flaw, as a reason to refuse a run. */
export function filesProblem(target: Target, root: Root): string | undefined {
  const [flaw] = filesFlaws(target, root);
  return flaw && `${keyOf(flaw.path)}: ${flaw.message} ${flaw.fix}`;
}
