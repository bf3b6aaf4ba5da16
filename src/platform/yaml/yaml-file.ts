// This module loads a YAML file so that each problem in it can be given a line and a fix, without quoting the file.
import { lstatSync, readFileSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import { type ErrorCode, LineCounter, parseAllDocuments } from 'yaml';
import { errorCode, SmithError } from '../../shared/errors.js';
import { decodeText, MAX_BYTES } from '../decode.js';
import { fromRoot, type Root } from '../root.js';
import { type Flaw, keyOf, type Path, type Problem } from './problem.js';
import { TooComplex, type Tree, TreeBuilder } from './yaml-tree.js';

export interface YamlFile {
  /** Null when the file is absent or empty. */
  value: unknown;
  /** Duplicate keys and the like, which spoil only the entry that they are in. */
  flaws: { path: Path; problem: Problem }[];
  /** The text of the value at `path`, if it is a scalar with no quotes. */
  typedAt(path: Path): string | undefined;
  /** Places a flaw on its key's line, or for a missing key on its parent's. */
  locate(flaw: Flaw): Problem;
}

/** Thrown for a file of which nothing can be used. */
export class Unusable extends Error {
  constructor(
    message: string,
    readonly fix: string,
    readonly line: number | null = null,
  ) {
    super(message);
  }
}

/** Parsing costs by the value, not by the byte. This allows 150 for each of 10,000 targets, and takes no time to count. */
const MAX_SEPARATORS = 1_500_000;

const QUOTE_OR_INDENT = 'Line up the keys of one entry, and put quotes around a value that holds ": ".';

/** The library's own messages quote the file, so its codes are put in other words. */
const SYNTAX_FIXES: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'Indent with spaces, not tabs.',
  BAD_INDENT: 'Line up the keys of one entry, and close each [ and { above.',
  BAD_DQ_ESCAPE: 'Put a value that holds a backslash in single quotes.',
  BAD_SCALAR_START: 'Put quotes around a value that starts with @, % or a backtick.',
  BAD_ALIAS: 'Put quotes around a value that starts with * or &, such as a cron expression.',
  BLOCK_AS_IMPLICIT_KEY: QUOTE_OR_INDENT,
  MULTILINE_IMPLICIT_KEY: 'Write "key: value", with a space after the colon.',
  MISSING_CHAR:
    'Look here and above for a missing quote, bracket, comma, colon or dash, or a line that is out of line.',
};

function parseTree(text: string, lines: LineCounter, builder: TreeBuilder): Tree {
  const options = { schema: 'failsafe', uniqueKeys: false, prettyErrors: false, lineCounter: lines } as const;
  const documents = parseAllDocuments(text, options);
  // Later errors mostly follow from the first.
  const [error] = documents.flatMap((document) => document.errors).sort((a, b) => a.pos[0] - b.pos[0]);
  if (error) {
    const fence = text.search(/^```/m);
    if (fence !== -1)
      throw new Unusable('This is a Markdown fence.', 'Remove the ``` lines.', lines.linePos(fence).line);
    const fix = SYNTAX_FIXES[error.code] ?? 'Check the indentation, and quote a value that starts with punctuation.';
    throw new Unusable('This is not valid YAML.', fix, lines.linePos(error.pos[0]).line);
  }
  const [first, second] = documents
    .map(({ contents }) => builder.build(contents))
    .filter(({ value }) => value !== null);
  if (second) {
    const { line } = lines.linePos(second.offset);
    throw new Unusable('A second YAML document starts here.', 'Remove the --- above it and join the two.', line);
  }
  return first ?? builder.build(null);
}

function refuseTooDense(text: string): void {
  const separator = /[\n,[\]{}]|- /g;
  for (let count = 1; separator.test(text); count++) {
    if (count <= MAX_SEPARATORS) continue;
    const message = 'It has more than the limit of 1.5 million lines, commas, brackets and list dashes.';
    throw new Unusable(message, 'Remove what is not in use.');
  }
}

function parseYaml(file: string, text: string): YamlFile {
  if (text.includes('\0'))
    throw new Unusable('It holds zero bytes, as UTF-16 with no byte-order mark does.', 'Save it as UTF-8.');
  const lines = new LineCounter();
  const builder = new TreeBuilder();
  const top = parseTree(text, lines, builder);
  const along = (path: Path): (Tree | undefined)[] =>
    path.reduce<(Tree | undefined)[]>((trees, step) => [...trees, trees.at(-1)?.children?.get(step)], [top]);
  const problemAt = (offset: number, { path, message, fix }: Flaw): Problem => {
    return { file, line: lines.linePos(offset).line || null, key: keyOf(path), message, fix };
  };
  return {
    value: top.value,
    flaws: builder.flaws.map((flaw) => ({ path: flaw.path, problem: problemAt(flaw.offset, flaw) })),
    typedAt: (path) => along(path).at(-1)?.typed,
    locate: (flaw) => problemAt(along(flaw.path).findLast(Boolean)?.offset ?? 0, flaw),
  };
}

/** An absent file reads as an empty one, unless it only seems absent: that would drop what it says in silence. */
export function readBytes(path: string): Buffer {
  const exists = (name: string): boolean => lstatSync(name, { throwIfNoEntry: false }) !== undefined;
  if (!exists(path)) {
    const misnamed = path.replace(/\.yaml$/, '.yml');
    if (!exists(misnamed)) return Buffer.alloc(0);
    throw new Unusable(`Smith does not read ${basename(misnamed)}.`, `Rename it to ${basename(path)}.`);
  }
  const stats = statSync(path);
  if (!stats.isFile()) throw new Unusable('This is not a file.', 'Replace it with a YAML file.');
  if (stats.size > MAX_BYTES) throw new Unusable('It is larger than the limit of 10 MB.', 'Remove what is not in use.');
  return readFileSync(path);
}

/** Text copied from a web page can have no-break spaces where YAML needs plain ones: before a key, and after it. */
export const withPlainSpaces = (text: string): string =>
  text.replace(/^[ \u00a0-]*(\w+:[ \u00a0]+)?/gm, (start) => start.replaceAll('\u00a0', ' '));

/** The YAML library does not take a CR alone for a line end. */
const withPlainLineEnds = (text: string): string => text.replace(/\r{1,2}\n|\r/g, '\n');

/** `screen` is a look at the text before the slow parse. Throws `Unusable`, among others. */
export function parseBytes(file: string, bytes: Buffer, screen?: (text: string) => void): YamlFile {
  const saved = withPlainLineEnds(decodeText(bytes));
  refuseTooDense(saved);
  const text = withPlainSpaces(saved);
  screen?.(text);
  return parseYaml(file, text);
}

export function asUnusable(error: unknown): Unusable {
  if (error instanceof Unusable) return error;
  if (error instanceof SmithError) return new Unusable(error.message, 'Save it as UTF-8.');
  if (error instanceof TooComplex || error instanceof RangeError) {
    return new Unusable(
      'It nests too deeply, or its aliases expand too far.',
      'Use fewer levels of nesting and aliases.',
    );
  }
  const code = errorCode(error);
  if (!code) throw error;
  return new Unusable(`It cannot be read (${code}).`, 'Check its permissions, and where it points if it is a link.');
}

interface Reading<T> {
  path(root: Root): string;
  /** A look at the text before the slow parse. It may throw `Unusable`, as `read` may. */
  screen?: (text: string) => void;
  read(file: YamlFile): T;
  unusable(problem: Problem): T;
}

export interface Loader<T> {
  /** Reads the file at every call, and parses it only when its bytes have changed. It never writes. */
  load(this: void, root: Root): T;
  parse(file: string, bytes: Buffer): T;
  /** Whether `load` has the result for these bytes. */
  holds(bytes: Buffer): boolean;
  /** Gives `load` what `parse` made of these bytes elsewhere. */
  keep(bytes: Buffer, result: T): void;
}

export function yamlLoader<T>(reading: Reading<T>): Loader<T> {
  let last: { bytes: Buffer; result: T } | undefined;
  function orUnusable(file: string, attempt: () => T): T {
    try {
      return attempt();
    } catch (error) {
      const { line, message, fix } = asUnusable(error);
      return reading.unusable({ file, line, key: '', message, fix });
    }
  }
  const parse = (file: string, bytes: Buffer): T =>
    orUnusable(file, () => reading.read(parseBytes(file, bytes, reading.screen)));
  return {
    load(root) {
      const path = reading.path(root);
      const file = fromRoot(root, path);
      return orUnusable(file, () => {
        const bytes = readBytes(path);
        if (!last?.bytes.equals(bytes)) last = { bytes, result: parse(file, bytes) };
        return last.result;
      });
    },
    parse,
    holds: (bytes) => last?.bytes.equals(bytes) ?? false,
    keep: (bytes, result) => void (last = { bytes, result }),
  };
}
