// This module guesses the files of a target that has no `files`, as release 0.2.0 did, so that such a target keeps its
// protection and its proofs. In order, while they fit in the pinned copy:
//   1. the files that its actions' command lines name;
//   2. code that those scripts give a path to, and code beside them or up to two folders below;
//   3. the other files in those folders, beside a named file, or in a folder of the root that an argument names.
// The first two are hashed, less any state that `fault_check` looks at. All three are pinned.

import { homedir, tmpdir } from 'node:os';
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { actionsOf, sourceCommandsOf } from '../faults/program-check.js';
import { commandsOf, programsOf, whyNotListable } from '../faults/scripts/declared.js';
import { isInside, isPassing, isSettings, snapshotFile, trackedIn, wordsIn } from '../faults/scripts/file-kinds.js';
import {
  type Found,
  linkTarget,
  MAX_BYTES,
  MAX_FILES,
  namesIn,
  remembered,
  statOf,
  type Survey,
} from '../faults/scripts/survey.js';
import { readHead } from '../platform/files.js';
import type { Action, Target } from '../shared/target.js';

const SUBFOLDER_LEVELS = 2;
const MAX_FOLDERS = 100;
const SKIPPED_FOLDER = /^(\..*|node_modules|__pycache__|venv)$/;
const SCANNED_BYTES = 64 * 1024;
/** A path with a folder in it, less a leading variable: `lib/net.sh` in `$here/lib/net.sh`. */
const MENTION = /(?:\$\w+)?([\w./-]*\/[\w.-]+)/g;

interface Guess extends Found {
  /** The actions whose command lines name it. */
  namedBy: Action[];
}

interface Selection {
  files: Guess[];
  /** What did not fit. */
  leftOut: Guess[];
}

/** Each word of a command line that may be a path. A program without a slash is looked up on PATH. */
function wordsOf({ run: [program = '', ...rest] }: Action, { fault }: Target): string[] {
  // A built-in fault carries its script in its arguments, and names files only in its settings.
  const given = fault ? rest.filter((argument) => /^\w+=.*$/.test(argument)) : rest;
  return [...(program.includes('/') ? [program] : []), ...wordsIn(given)];
}

/** Whether a named file is something that the actions are given, rather than a state that `fault_check` looks at. */
const isInput = ({ path, isCode, namedBy }: Guess, { fault_check }: Target): boolean =>
  namedBy.length > 0 && (isCode || isSettings(path) || !namedBy.some((action) => action === fault_check));

/** Takes files in order while they fit. The search ends at the first file beyond the limit on their number. */
function fitted(candidates: Iterable<Guess>, skipped?: string): Selection {
  const selection: Selection = { files: [], leftOut: [] };
  const seen = new Set([skipped]);
  let room = MAX_BYTES;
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

const isFolder = (path: string): boolean => !isPassing(path) && (statOf(path)?.isDirectory() ?? false);

/** Like its survey, it remembers what it has found, and so serves one command or one pinning. */
export class Inference {
  private readonly hashed = new Map<string, { hash: string | null; digests: string[]; shown: string[] }>();
  private readonly tracked = remembered((folder) => trackedIn(folder));

  constructor(private readonly survey: Survey) {}

  selectionOf(target: Target): Selection {
    return fitted(this.everything(target), snapshotFile(target, this.survey.root));
  }

  /** People write code, settings and what git tracks. Anything else may be a state that a running program keeps. */
  filesToPin(target: Target): (Guess & { isState: boolean })[] {
    return this.selectionOf(target).files.map((file) => {
      const { path, isCode } = file;
      return {
        ...file,
        isState: !(isCode || isInput(file, target) || isSettings(path) || this.tracked(dirname(path)).has(path)),
      };
    });
  }

  /** `scriptsHash` must stay as release 0.2.0 made it, since that release's records are compared by it. */
  scriptsOf(target: Target): { scriptsHash: string | null; fileDigests: string[]; shownDigests: string[] } {
    const { survey } = this;
    // A built-in fault's script is Smith's own.
    const inputs = target.fault ? [] : this.named(target).filter((file) => isInput(file, target));
    const names = JSON.stringify(inputs.map(({ key, isCode }) => [key, isCode]));
    let known = this.hashed.get(names);
    if (!known) {
      const { files } = fitted(this.withCode(inputs));
      // An earlier run of a game day may write to other data, and that must not void the day's approval.
      const shown = files.filter(({ isCode, path }) => isCode || isSettings(path));
      known = { hash: survey.hashOf(files), digests: files.map(survey.digestOf), shown: shown.map(survey.digestOf) };
      this.hashed.set(names, known);
    }
    const ofSources = programsOf(sourceCommandsOf(target), survey).map(survey.digestOf);
    const withSources = (digests: string[]): string[] => [...new Set([...digests, ...ofSources])];
    return { scriptsHash: known.hash, fileDigests: withSources(known.digests), shownDigests: withSources(known.shown) };
  }

  /** The value of `files` that would take the place of the guess. Undefined where nothing is guessed. */
  declarationOf(target: Target): string[] | undefined {
    const { root } = this.survey;
    const programs = programsOf(commandsOf(target), this.survey).map(({ path }) => path);
    const pinned = this.filesToPin(target);
    if (pinned.length + programs.length === 0) return undefined;
    // The registry's folder is full of files that git tracks and no action reads.
    const isBystander = ({ path, isCode, namedBy }: Guess): boolean =>
      dirname(path) === root.home && namedBy.length === 0 && !isCode && !isSettings(path);
    return pinned
      .filter((file) => !file.isState && !isBystander(file) && !programs.includes(file.path))
      .filter(({ path }) => !whyNotListable(path, target, root))
      .map(({ path }) => relative(root.home, path))
      .sort();
  }

  private file(path: string, isFixed = false): Guess | undefined {
    const file = isPassing(path) ? undefined : this.survey.file(path, isFixed);
    return file && { ...file, namedBy: [] };
  }

  /** The files that were found from `origin`, and so stay put or move with the root as it does. */
  private from(origin: Found, paths: string[]): Guess[] {
    return paths.flatMap((path) => this.file(path, isAbsolute(origin.key)) ?? []);
  }

  private named(target: Target): Guess[] {
    const { root } = this.survey;
    const named = new Map<string, Guess>();
    for (const action of actionsOf(target)) {
      for (const word of new Set(wordsOf(action, target))) {
        const file = this.file(resolve(root.home, word), isAbsolute(word));
        if (!file || file.path === snapshotFile(target, root) || !this.survey.isUsers(file, isAbsolute(word))) continue;
        const entry = named.get(file.path) ?? file;
        entry.isCode ||= word === action.run[0];
        entry.namedBy.push(action);
        named.set(file.path, entry);
      }
    }
    return [...named.values()];
  }

  private *withCode(named: Guess[]): Generator<Guess> {
    yield* named;
    const scripts = new Map(named.filter((file) => file.isCode).map((file) => [file.path, file]));
    for (const script of scripts.values()) {
      for (const library of this.from(script, this.mentionedBy(script.path))) {
        if (!library.isCode || scripts.has(library.path) || !this.survey.isUsers(library, true)) continue;
        scripts.set(library.path, library);
        yield library;
      }
    }
    for (const script of scripts.values())
      yield* this.from(script, this.under(dirname(script.path))).filter((file) => file.isCode);
  }

  private *everything(target: Target): Generator<Guess> {
    const { root } = this.survey;
    const named = this.named(target);
    yield* this.withCode(named);
    yield* actionsOf(target)
      .flatMap((action) => wordsOf(action, target))
      .map((word) => resolve(root.home, word))
      .filter((path) => isInside(root.dir, path) && !isInside(path, root.home) && isFolder(path))
      .flatMap(this.under)
      .flatMap((path) => this.file(path) ?? []);
    for (const file of named) yield* this.from(file, (file.isCode ? this.under : this.inside)(dirname(file.path)));
  }

  /** What a script links to, or gives a path to from its own or the working folder, as in `../lib/net.sh`. */
  private readonly mentionedBy = remembered((script): string[] =>
    [...readHead(script, SCANNED_BYTES).matchAll(MENTION)]
      .flatMap(([, path = '']) => [join(dirname(script), path), resolve(this.survey.root.home, `./${path}`)])
      .concat(linkTarget(script) ?? []),
  );

  private readonly inside = remembered((folder): string[] => namesIn(folder).map((name) => join(folder, name)));

  /** The paths in a folder and its subfolders, nearest first. A folder that holds all sorts of things is not gone into. */
  private readonly under = remembered((top): string[] => {
    if ([this.survey.root.dir, homedir(), tmpdir()].some((wide) => isInside(top, wide))) return this.inside(top);
    const subfolders = (folder: string): string[] =>
      namesIn(folder)
        .filter((name) => !SKIPPED_FOLDER.test(name))
        .map((name) => join(folder, name))
        .filter((path) => !this.survey.isSmithsOwn(path) && isFolder(path));
    const levels = [[top]];
    for (let level = 0; level < SUBFOLDER_LEVELS; level++)
      levels.push((levels[level] ?? []).slice(0, MAX_FOLDERS).flatMap(subfolders));
    return levels.flat().slice(0, MAX_FOLDERS).flatMap(this.inside);
  });
}
