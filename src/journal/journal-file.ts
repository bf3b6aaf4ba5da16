// This module is a run's journal: an append-only file of JSON lines, and the only state that its workers, its failsafe
// and the command line share. It is kept in two places, so that losing the root loses nothing.

import { parseJson } from '../platform/digest.js';
import { isFields } from '../shared/json.js';
import type { Entry, Line } from './entries.js';
import { foldLine, type JournalState } from './state.js';

/** One copy of a journal. Neither call throws. */
export interface JournalFile {
  /** Adds `text` in one write. False if the file is not there, or did not take all of it. */
  append(text: string, sync: boolean): Promise<boolean>;
  readFrom(offset: number): Buffer;
}

/** These must survive a power cut: without them a live fault would be unknown, or a finished run done again. */
const SYNCED: Entry['type'][] = ['armed', 'inject', 'zone_go', 'restored', 'ending', 'closed', 'recovery'];

/** A line starts with its line end, so that one which was torn never runs into the next. */
export const textOf = (lines: Line[]): string => lines.map((line) => `\n${JSON.stringify(line)}`).join('');

/** A power cut can leave zeros where a line was to go. */
const ROW_END = /[\n\0]/;

const isLine = (value: unknown): value is Line =>
  isFields(value) && typeof value.writer === 'string' && typeof value.n === 'number';

const idOf = ({ writer, n }: Line): string => `${writer} ${n}`;

/** The first copy's order stands. A line that only the second has goes before the next line that both have. */
function merged(first: Line[], second: Line[]): Line[] {
  const inFirst = new Set(first.map(idOf));
  const before = new Map<string, Line[]>();
  let alone: Line[] = [];
  for (const line of second) {
    if (!inFirst.has(idOf(line))) alone.push(line);
    else if (alone.length > 0) {
      before.set(idOf(line), alone);
      alone = [];
    }
  }
  return [...first.flatMap((line) => [...(before.get(idOf(line)) ?? []), line]), ...alone];
}

export class Journal {
  private folded: JournalState | undefined;
  private written = 0;
  private unwritten: Line[] = [];
  private writing: Promise<unknown> = Promise.resolve();
  private readonly offsets = new Map<JournalFile, number>();
  /** For each writer: every line up to `upTo` is folded, and so are those in `beyond`. */
  private readonly seen = new Map<string, { upTo: number; beyond: Set<number> }>();

  constructor(
    private readonly files: JournalFile[],
    readonly writer: string,
  ) {}

  /** The state after every line so far. What was read once is kept, even if the files are deleted. */
  read(): JournalState | undefined {
    // In the reverse order of writing, so that a line seen in a later copy is never missed in an earlier one.
    const copies = this.files.toReversed().map((file) => this.newLinesIn(file));
    if (copies.every((lines) => lines.length === 0)) return this.folded;
    for (const line of copies.reduce((later, earlier) => merged(earlier, later), [])) this.fold(line);
    return this.folded;
  }

  /**
   * True if the first copy, whose order stands, took the line. If none did, this process goes by it all the same, and
   * offers it again with the next.
   */
  append(entry: Entry, at: number): Promise<boolean> {
    const line = { ...entry, writer: this.writer, n: ++this.written, at };
    const result = this.writing.then(() => this.write(line));
    this.writing = result;
    return result;
  }

  private async write(line: Line): Promise<boolean> {
    const lines = [...this.unwritten, line];
    const sync = lines.some(({ type }) => SYNCED.includes(type));
    const taken: boolean[] = [];
    for (const file of this.files) taken.push(await file.append(textOf(lines), sync));
    this.unwritten = taken.includes(true) ? [] : lines.filter(({ type }) => type !== 'alive' && type !== 'lease');
    this.read();
    this.fold(line);
    return taken[0] === true;
  }

  /** A last line that is no JSON yet may still be being written. Anywhere else, it was torn, and is dropped. */
  private newLinesIn(file: JournalFile): Line[] {
    const offset = this.offsets.get(file) ?? 0;
    const bytes = file.readFrom(offset);
    if (bytes.length === 0) return [];
    const values = bytes
      .toString()
      .split(ROW_END)
      .map((row) => (row ? parseJson(row) : undefined));
    this.offsets.set(
      file,
      offset + (values.at(-1) === undefined ? Math.max(0, bytes.lastIndexOf('\n')) : bytes.length),
    );
    return values.filter(isLine);
  }

  private fold(line: Line): void {
    // A copy that starts in the middle says nothing until the run's first line is known.
    if (!this.folded && line.type !== 'admitted') return;
    const seen = this.seen.get(line.writer) ?? { upTo: 0, beyond: new Set<number>() };
    if (line.n <= seen.upTo || seen.beyond.has(line.n)) return;
    this.seen.set(line.writer, seen);
    seen.beyond.add(line.n);
    while (seen.beyond.delete(seen.upTo + 1)) seen.upTo += 1;
    this.folded = foldLine(this.folded, line);
  }
}
