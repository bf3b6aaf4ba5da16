// This module is the alert source for a receiver's log of Alertmanager's or Grafana's webhook bodies, one a line. A body
// says when each alert began, and not when it came, so no part of a log can be passed over as old: each file is read
// through once, and from then on only what was added.

import { constants, type Stats } from 'node:fs';
import { type FileHandle, open, readdir, stat } from 'node:fs/promises';
import { basename, dirname, join, parse, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import * as z from 'zod';
import { MAX_BYTES } from '../platform/decode.js';
import { sha256 } from '../platform/digest.js';
import { timeoutField } from '../platform/http/endpoint.js';
import { Unreadable } from '../platform/http/failure.js';
import { text } from '../platform/yaml/fields.js';
import { errorCode } from '../shared/errors.js';
import { alertName, isSought, matchField, tellsOfRuleError, textsIn, timeFrom } from './alert-fields.js';
import { alertKind, type Context, type FoundAlert, noticeFields } from './source-kind.js';

const TIMEOUT_SECONDS = 10;

const schema = z.strictObject({
  type: z.literal('webhook'),
  path: text().describe('The log, with one JSON body a line.'),
  ...noticeFields,
  match: matchField,
  receiver: text().optional().describe('Only this receiver counts.'),
  timeout_seconds: timeoutField,
});

type Spec = z.output<typeof schema>;

const alertShape = z.object({
  status: z.unknown().optional(),
  labels: z.record(z.string(), z.unknown()),
  annotations: z.unknown().optional(),
  startsAt: z.string().nullish(),
  endsAt: z.string().nullish(),
});
const bodyShape = z.object({ receiver: z.unknown().optional(), alerts: z.array(alertShape) });

type SentAlert = z.output<typeof alertShape>;
type Body = z.output<typeof bodyShape>;
type Wanted = (alert: SentAlert, body: Body) => boolean;

/** How both senders begin a body. */
const BODY_START = '{"receiver"';
const MEANT_AS_BODY = /["']alerts\\?["']/;

interface Notice extends FoundAlert {
  startedAt: number | null;
  /** The earliest that its line can have been written. */
  writtenAfter: number;
}

/** What has been read of one file. */
interface Progress {
  offset: number;
  /** The bytes before `offset`. If they change, the file was truncated, even if it has grown again since. */
  seam: Buffer;
  /** A time that had passed when the next line was written. */
  clock: number;
  /** The latest notice of each state, for each start of each matching alert. */
  notices: Map<string, Notice>;
  /** `chatter`: other lines only. `damage`: a line that was meant as a body, with no whole one after it. */
  holds: 'nothing' | 'chatter' | 'bodies' | 'damage';
}

function parseBody(json: string): Body | undefined {
  try {
    return bodyShape.safeParse(JSON.parse(json)).data;
  } catch {
    return undefined;
  }
}

/** A body may follow a logger's prefix, or the torn end of the body before it. */
const bodyIn = (line: string): Body | undefined =>
  parseBody(line) ?? parseBody(line.slice(Math.max(0, line.lastIndexOf(BODY_START))));

/** Go writes the year 1 for no time. One bad time leaves its alert undated, and the rest of the log readable. */
function timeOf(written: string | null | undefined): number | null {
  try {
    const at = timeFrom(written, 'time');
    return at !== null && at > 0 ? at : null;
  } catch {
    return null;
  }
}

function noticeOf({ status, labels, annotations, startsAt, endsAt }: SentAlert, writtenAfter: number): Notice {
  const startedAt = timeOf(startsAt);
  const identity = JSON.stringify(Object.entries(labels).sort());
  const common = { name: alertName(labels.alertname), about: `id${sha256(identity)}`, startedAt, writtenAfter };
  if (status === 'resolved') return { ...common, state: 'resolved', beganAt: timeOf(endsAt) ?? startedAt };
  if (status !== 'firing') return { ...common, state: 'unrecognised', beganAt: startedAt };
  const state = tellsOfRuleError(JSON.stringify([labels.alertname, annotations])) ? 'rule_error' : 'firing';
  return { ...common, state, beganAt: startedAt, said: textsIn(labels).join('\n') };
}

function addBody(progress: Progress, body: Body, isWanted: Wanted): void {
  progress.holds = 'bodies';
  for (const { status, startsAt, endsAt } of body.alerts) {
    const at = Date.parse((status === 'resolved' ? endsAt : startsAt) ?? '');
    if (at > progress.clock && at <= Date.now()) progress.clock = at;
  }
  for (const alert of body.alerts.filter((one) => isWanted(one, body))) {
    const notice = noticeOf(alert, progress.clock);
    progress.notices.set(`${notice.about} ${notice.startedAt} ${notice.state}`, notice);
  }
}

function addLine(progress: Progress, line: string, isWanted: Wanted): void {
  const isMeant = MEANT_AS_BODY.test(line);
  const body = isMeant ? bodyIn(line) : undefined;
  if (body) addBody(progress, body, isWanted);
  else if (isMeant) progress.holds = 'damage';
  else if (progress.holds === 'nothing' && line.trim()) progress.holds = 'chatter';
}

/** Moves `offset` past each whole line. A last line with no end counts if it is a whole body, and is read again. */
async function addLines(progress: Progress, chunks: AsyncIterable<Buffer>, isWanted: Wanted): Promise<void> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const bytes = Buffer.concat([rest, chunk]);
    let end = bytes.lastIndexOf('\n') + 1;
    // A writer that keeps its place in a truncated file leaves zeros before it.
    for (const line of bytes.toString('utf8', 0, end).replace(/\0+/g, '\n').split('\n'))
      addLine(progress, line, isWanted);
    end = Math.max(end, bytes.lastIndexOf(0) + 1);
    if (bytes.length - end > MAX_BYTES) [end, progress.holds] = [bytes.length, 'damage'];
    progress.offset += end;
    rest = bytes.subarray(end);
  }
  const last = bodyIn(rest.toString());
  if (last) addBody(progress, last, isWanted);
}

const CHUNK_BYTES = 1024 * 1024;
const SEAM_BYTES = 4096;
const MOST_REMEMBERED = 200;
const DATE = String.raw`[._-]\d{4}-?\d\d-?\d\d[\dT._:-]*`;
const AFTER_NAME = new RegExp(String.raw`^(\.\d+|\.old|${DATE})(\.gz)?$`);
const BEFORE_EXTENSION = new RegExp(`^${DATE}$`);

/** By search and inode. It only saves time: a worker that starts anew reads the same notices from the files. */
const remembered = new Map<string, Progress>();

interface Scan {
  /** Tells this search from others of the same file. */
  key: string;
  isWanted: Wanted;
  deadline: AbortSignal;
}

async function seamAt(file: FileHandle, offset: number): Promise<Buffer> {
  const length = Math.min(offset, SEAM_BYTES);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, offset - length);
  return buffer.subarray(0, bytesRead);
}

async function catchUp(file: FileHandle, { dev, ino, size }: Stats, isPacked: boolean, scan: Scan): Promise<Progress> {
  const key = `${scan.key} ${dev} ${ino}`;
  const known = remembered.get(key);
  const progress: Progress =
    known?.seam.equals(await seamAt(file, known.offset)) === true
      ? { ...known, notices: new Map(known.notices) }
      : { offset: 0, seam: Buffer.alloc(0), clock: 0, notices: new Map(), holds: 'nothing' };
  const startedAt = Date.now();
  const add = (chunks: AsyncIterable<Buffer>): Promise<void> => addLines(progress, chunks, scan.isWanted);
  // Taken first, so that a truncation during the read cannot go unnoticed by the next.
  const seam = await seamAt(file, size);
  if (progress.offset < size) {
    const bytes = file.createReadStream({
      start: progress.offset,
      end: size - 1,
      autoClose: false,
      highWaterMark: CHUNK_BYTES,
    });
    const options = { signal: scan.deadline };
    await (isPacked ? pipeline(bytes, createGunzip(), add, options) : pipeline(bytes, add, options));
  }
  if (isPacked) progress.offset = size;
  const unread = size - progress.offset;
  progress.seam = unread === 0 ? seam : await seamAt(file, progress.offset);
  if (unread === 0) progress.clock = startedAt;
  remembered.delete(key);
  remembered.set(key, progress);
  for (const oldest of [...remembered.keys()].slice(0, -MOST_REMEMBERED)) remembered.delete(oldest);
  return progress;
}

/** Undefined if there is no such file. */
async function readLog(path: string, scan: Scan): Promise<Progress | undefined> {
  let file: FileHandle | undefined;
  try {
    // Without O_NONBLOCK, opening a named pipe waits for ever.
    file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = await file.stat();
    if (!stats.isFile()) throw new Unreadable('needs "path" to name a plain file');
    return await catchUp(file, stats, path.endsWith('.gz'), scan);
  } catch (error) {
    if (error instanceof Unreadable) throw error;
    if (errorCode(error) === 'ENOENT') return undefined;
    if (scan.deadline.aborted)
      throw new Unreadable('has a log too long to read in time; rotate it, or raise timeout_seconds');
    throw new Unreadable(
      `cannot read its log or a rotated copy (${errorCode(error) ?? 'no code'}); check "path", and that Smith's user may read them`,
    );
  } finally {
    await file?.close();
  }
}

/** Only names that rotation gives: `pages-2.log` may be the log of another receiver. */
function isCopyOf(path: string, other: string): boolean {
  const { base, name, ext } = parse(path);
  if (other.startsWith(base) && AFTER_NAME.test(other.slice(base.length))) return true;
  const copy = parse(other.replace(/\.gz$/, ''));
  return copy.ext === ext && copy.name.startsWith(name) && BEFORE_EXTENSION.test(copy.name.slice(name.length));
}

async function copiesOf(path: string): Promise<{ path: string; stats: Stats }[]> {
  const names = await readdir(dirname(path)).catch((error: unknown) => {
    throw new Unreadable(`cannot list the folder of its log (${errorCode(error) ?? 'no code'}); check "path"`);
  });
  // Until a copy is wholly packed, its plain form is there too.
  const isBeingPacked = (name: string): boolean => name.endsWith('.gz') && names.includes(basename(name, '.gz'));
  const copies = names
    .filter((name) => isCopyOf(path, name) && !isBeingPacked(name))
    .map(async (name) => {
      const copy = join(dirname(path), name);
      const stats = await stat(copy).catch(() => undefined);
      return stats ? [{ path: copy, stats }] : [];
    });
  return (await Promise.all(copies)).flat();
}

/** The log, and each copy that was written to from `sinceMs` on. */
async function readLogs(spec: Spec, { target, home, code }: Context, sinceMs: number): Promise<Progress[]> {
  const path = resolve(home, spec.path);
  const scan: Scan = {
    key: JSON.stringify([path, spec.match ?? target.id, spec.receiver, code]),
    isWanted: (alert, { receiver }) =>
      (!spec.receiver || receiver === spec.receiver) && isSought(alert.labels, alert, spec.match, { target, code }),
    deadline: AbortSignal.timeout(Math.ceil((spec.timeout_seconds ?? TIMEOUT_SECONDS) * 1000)),
  };
  // The log comes first, so that what a rotation takes from it meanwhile is found in a copy.
  const logs = [await readLog(path, scan)];
  const copies = await copiesOf(path);
  // A receiver may make its next file only when it has a notice to write.
  const wasJustRenamed = copies.some(({ stats }) => stats.ctimeMs >= sinceMs);
  if (!logs[0] && !wasJustRenamed) {
    throw new Unreadable(
      'has no log at "path"; check it, or create the file empty if the receiver has written nothing yet',
    );
  }
  for (const copy of copies) if (copy.stats.mtimeMs >= sinceMs) logs.push(await readLog(copy.path, scan));
  return logs.filter((log) => log !== undefined);
}

function alertsIn(notices: Notice[], sinceMs: number): FoundAlert[] {
  const lastEnded = new Map<string | undefined, number>();
  for (const { state, about, startedAt } of notices) {
    if (state === 'resolved') lastEnded.set(about, Math.max(startedAt ?? 0, lastEnded.get(about) ?? 0));
  }
  return notices.flatMap(({ startedAt, writtenAfter, ...alert }): FoundAlert[] => {
    if (Math.max(alert.beganAt ?? 0, writtenAfter) < sinceMs) return [];
    if (alert.state === 'resolved') return [alert];
    const hasEnded = (lastEnded.get(alert.about) ?? -1) >= (startedAt ?? 0);
    const isRepeat = writtenAfter > (startedAt ?? 0);
    return [{ ...alert, ...(hasEnded && { hasEnded }), ...(isRepeat && { noticedAt: writtenAfter }) }];
  });
}

export const webhook = alertKind({
  schema,
  shows: 'notices',
  showsDelivery: true,
  groupsAlerts: true,
  isDownstream: true,
  fastestPollSeconds: () => 1,

  async read(spec, context, sinceMs) {
    const logs = await readLogs(spec, context, sinceMs);
    const holds = logs.map((log) => log.holds);
    if (holds[0] === 'damage' || (!holds.includes('bodies') && holds.some((what) => what !== 'nothing'))) {
      throw new Unreadable(
        'has a log that ends in something other than a webhook body; write each as one line of JSON',
      );
    }
    const notices = logs.flatMap((log) => [...log.notices.values()]);
    return { alerts: alertsIn(notices, sinceMs) };
  },
});
