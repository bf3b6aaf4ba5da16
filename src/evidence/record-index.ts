// This module gives a screen the few records that decide its answer, without reading the rest each time. An index in
// `.local/` says which they are, for each target whose files and audit lines were all sound and are unchanged since.
// It may be lost at any time. Whoever can write it can hide a record from a screen, so neither a gate nor `verify` uses it.

import { existsSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { currentRun } from '../journal/current-run.js';
import { sha256 } from '../platform/digest.js';
import { changeStamp, orNothing, readText, replaceFile } from '../platform/files.js';
import { packagePath } from '../platform/own-folders.js';
import { localFolder, type Root } from '../platform/root.js';
import { groupBy } from '../shared/group.js';
import { readAudit } from './audit-log.js';
import { readKeptHeads } from './lost-lines.js';
import { hasTimeline, type StoredRecord } from './record.js';
import { readRecords, type RecordFile, recordNames, type Records, targetNamedBy } from './records.js';
import { vouchersOf, weigh } from './trust.js';
import { unconfirmedIn } from './unrecovered.js';

/** What a screen needs of the records. */
export interface View {
  name: string;
  /** Of one target's records, oldest first and none from the future, those that give the same answer as all. */
  deciding(records: StoredRecord[]): StoredRecord[];
}

export interface DecidingRecords extends Records {
  /** Of the files that were read, among which is every one that may be of an unconfirmed recovery. */
  names: string[];
}

interface Index {
  /** A record that was in the past then may be in the future if the clock is set back. */
  made_at: number;
  /** The stamp of all the evidence, if it had no damage and git had no part in that. */
  whole: string | null;
  /** The stamp of each target that had no damage. */
  targets: [target: string, stamp: string][];
  deciding: [name: string, sha256: string][];
}

const NO_INDEX: Index = { made_at: 0, whole: null, targets: [], deciding: [] };

/** Fewer are read in no time, and nothing is written. */
const WORTH_AN_INDEX = 100;

/** Stands for the target of a file whose name gives none, and which could so be anyone's. */
const UNNAMED = '';

const targetOf = (path: string): string => targetNamedBy(path.slice(path.lastIndexOf('/') + 1)) ?? UNNAMED;

const indexFile = (root: Root, { name }: View): string => join(root.local, `${name}-index`);

/** Fits only the same text, read by the same build of Smith, since another may judge a record otherwise. */
const sealOf = (body: string): string => sha256(`${changeStamp(packagePath('dist'))}\n${body}`);

function readIndex(root: Root, view: View): Index {
  const [seal, body = ''] = orNothing(() => readText(indexFile(root, view)))?.split('\n') ?? [];
  const index = seal === sealOf(body) ? (JSON.parse(body) as Index) : NO_INDEX;
  return index.made_at <= Date.now() ? index : NO_INDEX;
}

function writeIndex(root: Root, view: View, index: Index): void {
  // A look under `sudo` must not leave a private folder that the installation's own user cannot enter.
  if (statSync(existsSync(root.local) ? root.local : root.home).uid !== process.getuid?.()) return;
  const body = JSON.stringify(index);
  localFolder(root);
  replaceFile(indexFile(root, view), `${sealOf(body)}\n${body}`, { durable: false });
}

function decidingAmong(root: Root, files: RecordFile[], view: View, nowMs: number): RecordFile[] {
  const isPast = ({ timestamp }: StoredRecord): boolean => Date.parse(timestamp) <= nowMs;
  const histories = groupBy(files.map(({ record }) => record).filter(isPast), ({ target }) => target);
  const deciding = new Set([...histories.values()].flatMap((records) => view.deciding(records)));
  // Another tool's record can say so in any field.
  const isUnconfirmed = ({ path, record }: RecordFile): boolean =>
    hasTimeline(record) ? record.restore_confirmed === false : unconfirmedIn(root, basename(path)).length > 0;
  return files.filter((file) => deciding.has(file.record) || !isPast(file.record) || isUnconfirmed(file));
}

/** Undefined if a record is not as the index has it, as when it is edited at this very moment. */
function readWith(root: Root, view: View, index: Index): DecidingRecords | undefined {
  const nowMs = Date.now();
  // The records are listed first and the log is read last, as a run writes them.
  const all = recordNames(root);
  const namesOf = groupBy(all, targetOf);
  const stampOf = (name: string): string => `${name} ${changeStamp(`${root.runs}/${name}`)}`;
  const fileStamps = new Map([...namesOf].map(([target, names]) => [target, sha256(names.map(stampOf).join('\n'))]));
  const whole = sha256([changeStamp(root.audit), orNothing(() => readKeptHeads(root)), ...fileStamps.values()].join());

  const hashes = new Map(index.deciding);
  /** Reads all the files of each target but those for which the index holds. */
  function read(isKnown: (target: string) => boolean): (DecidingRecords & { known: RecordFile[] }) | undefined {
    const names = all.filter((name) => hashes.has(name) || !isKnown(targetOf(name)));
    const stored = readRecords(root, { names });
    const known = stored.records.filter(({ path }) => isKnown(targetOf(path)));
    const isAsIndexed =
      known.every((file) => hashes.get(basename(file.path)) === file.sha256) &&
      !stored.damage.some(({ path }) => isKnown(targetOf(path)));
    return isAsIndexed ? { ...stored, names, known } : undefined;
  }
  if (index.whole === whole) return read(() => true);

  const inFlight = currentRun(root)?.run_id;
  const audit = readAudit(root);
  const vouchers = vouchersOf(audit);
  const linesOf = groupBy(vouchers.everywhere, ({ path }) => targetOf(path));
  const targets = [...new Set([...namesOf.keys(), ...linesOf.keys()])];
  const stamps = new Map(
    (targets.includes(UNNAMED) ? [] : targets).map((target) => [
      target,
      sha256([fileStamps.get(target), ...(linesOf.get(target) ?? []).map(({ hash }) => hash)].join()),
    ]),
  );
  const unchanged = new Set(index.targets.flatMap(([target, stamp]) => (stamps.get(target) === stamp ? target : [])));
  const stored = read((target) => unchanged.has(target));
  if (!stored) return undefined;

  const isNew = ({ path }: { path: string }): boolean => !unchanged.has(targetOf(path));
  const weighed = weigh(
    root,
    { records: stored.records.filter(isNew), damage: stored.damage },
    { here: vouchers.here.filter(isNew), everywhere: vouchers.everywhere.filter(isNew) },
    inFlight,
  );
  const deciding = new Set([...stored.known, ...decidingAmong(root, weighed.records, view, nowMs)]);
  const records = stored.records.filter((file) => deciding.has(file));

  const counted = groupBy(weighed.records, ({ path }) => targetOf(path));
  const unchained = groupBy(weighed.unchained, targetOf);
  /** Every file counts and every line has its file, so nothing of this target bears on another's damage. */
  function isSound(target: string): boolean {
    const count = (groups: Map<string, unknown[]>): number => groups.get(target)?.length ?? 0;
    const isWhole = count(counted) === count(namesOf) && count(linesOf) === count(counted) - count(unchained);
    return unchanged.has(target) || isWhole;
  }
  const next: Index = {
    made_at: nowMs,
    whole: audit.damage.length + audit.elsewhere.length === 0 && targets.every(isSound) ? whole : null,
    targets: [...stamps].filter(([target]) => isSound(target)),
    deciding: records.map((file) => [basename(file.path), file.sha256]),
  };
  if (all.length >= WORTH_AN_INDEX) orNothing(() => writeIndex(root, view, next));
  return { records, damage: [...audit.damage, ...weighed.damage], names: stored.names };
}

/** Those of `trustedRecords` that decide the view, and all the damage. */
export const decidingRecords = (root: Root, view: View): DecidingRecords =>
  readWith(root, view, readIndex(root, view)) ?? (readWith(root, view, NO_INDEX) as DecidingRecords);
