// This module reads the run folders of release 0.1.0, which kept one small file for each fact, as the lines of a
// journal. So a run that it left waiting, stranded or unconfirmed is finished by today's code.

import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Restoration, Restorer, Span, Stop } from '../claims/timeline.js';
import { recordFrom } from '../evidence/record-schema.js';
import { type BaselineSample, hasTimeline, type RunRecord } from '../evidence/record.js';
import type { Entry, Line, Pinned, ProcessId, RunningAction } from '../journal/entries.js';
import { readInflight, runFolder } from '../journal/run-folders.js';
import { SILENT_MS } from '../journal/state.js';
import { listFolder, orNothing, readOwnJson } from '../platform/files.js';
import { stateOf } from '../platform/processes.js';
import type { Root } from '../platform/root.js';
import type { Outcome, Phase } from '../run/run-request.js';
import { factsOfSources } from '../sources/open-sources.js';

interface Files {
  pinned: Omit<Pinned, 'checkout' | 'alert_sources' | 'caveats'>;
  progress: { phase: Phase; since: number };
  baseline: BaselineSample[];
  announced: 'slack' | 'printed_only';
  approved_by: string;
  host: string;
  failsafe: { process: ProcessId; at: number };
  injection: RunningAction & { at: number };
  inject_ended: true;
  fault_at: number;
  probe: Span[];
  service: { service: Span[] };
  stop: Stop & { by: Restorer };
  restore_at: number;
  restore_attempt: RunningAction;
  undoing: { restoration: Restoration | null };
  record: unknown;
  outcome: Outcome;
}

/** A lease was a file's time, and named no process. */
const UNSEEN: ProcessId = { pid: 0, started: '', space: '' };

const readerOf =
  (root: Root, runId: string) =>
  <Name extends keyof Files>(name: Name): Files[Name] | undefined =>
    readOwnJson(join(runFolder(root.local, runId), `${name}.json`));

function currentForm(value: unknown): RunRecord | undefined {
  const record = recordFrom(value);
  return typeof record !== 'string' && hasTimeline(record) ? record : undefined;
}

export function outcomeOf010(root: Root, runId: string): Outcome | undefined {
  const outcome = readerOf(root, runId)('outcome');
  return outcome?.outcome === 'recorded'
    ? { ...outcome, record: currentForm(outcome.record) ?? outcome.record }
    : outcome;
}

/** Its failsafe knows no journal, so a run that it still watches is left to it. */
export function isWatchedBy010(root: Root, runId: string): boolean {
  const failsafe = readerOf(root, runId)('failsafe');
  return failsafe !== undefined && stateOf(failsafe.process) !== 'ended' && Date.now() - failsafe.at < SILENT_MS;
}

export function openRunIds010(root: Root): string[] {
  const inflight = readInflight(root)?.run_id;
  const latest = readOwnJson<string>(join(root.local, 'latest-run.json'));
  const unrecovered = orNothing(() => listFolder(join(root.local, 'unrecovered')).map(decodeURIComponent)) ?? [];
  return [inflight, latest, ...unrecovered].flatMap((id) =>
    id && existsSync(join(runFolder(root.local, id), 'pinned.json')) ? [id] : [],
  );
}

/** Nothing if the run is not of that release, or is over and recovered. A damaged file counts as absent. */
export function linesOf010(root: Root, runId: string): Line[] {
  const read = readerOf(root, runId);
  const old = read('pinned');
  if (!old) return [];
  const target = { ...old.target, ...(old.target.must_deny && { must_deny: [old.target.must_deny].flat() }) };
  const pinned = { ...old, target, checkout: root.dir, ...factsOfSources(target, root.home) };
  const entries: [at: number, entry: Entry][] = [[old.started_at, { type: 'admitted', pinned }]];
  const add = <T>(value: T | undefined | null, toEntry: (value: T) => Entry, at = old.started_at): void => {
    if (value !== undefined && value !== null) entries.push([at, toEntry(value)]);
  };

  const [progress, injection, failsafe, outcome] = [
    read('progress'),
    read('injection'),
    read('failsafe'),
    outcomeOf010(root, runId),
  ];
  const leasedAt = orNothing(() => statSync(join(runFolder(root.local, runId), 'lease')).mtimeMs);
  const evidence = {
    fault_at: read('fault_at') ?? null,
    probe: read('probe') ?? [],
    service: read('service')?.service ?? [],
  };
  add(leasedAt, () => ({ type: 'lease', process: UNSEEN }), leasedAt);
  add(progress, ({ phase }) => ({ type: 'phase', phase }), progress?.since);
  add(read('baseline') ?? [], (baseline) => ({ type: 'imported', baseline, evidence: injection ? evidence : null }));
  add(read('announced'), (how) => ({ type: 'announced', how }));
  add(read('approved_by'), (by) => ({ type: 'approved', by }));
  add(read('host'), (host) => ({ type: 'armed', host, folder: null, scripts: null }), injection?.at);
  add(
    injection,
    ({ process, deadline }) => ({ type: 'inject', action: { process, deadline }, clock: null }),
    injection?.at,
  );
  add(read('inject_ended'), () => ({ type: 'inject_ended', succeeded: false, changed: [] }));
  add(read('stop'), ({ by, ...stop }) => ({
    type: 'stop',
    stop: stop.reason === 'observed' ? { reason: 'interrupted' } : stop,
    by,
  }));
  add(
    read('restore_attempt'),
    ({ process, deadline }) => ({ type: 'restore', action: { process, deadline } }),
    read('restore_at'),
  );
  add(read('undoing')?.restoration, (restoration) => ({ type: 'restored', restoration }));
  add(outcome?.outcome === 'recorded' ? outcome.record : (outcome ?? currentForm(read('record'))), (ending) => ({
    type: 'ending',
    ending,
  }));
  add(outcome, (ended) => ({ type: 'closed', stored: ended.outcome === 'recorded' ? ended : null }));
  add(failsafe, ({ process }) => ({ type: 'failsafe', process }), failsafe?.at);
  return entries.map(([at, entry], index) => ({ ...entry, writer: '0.1.0', n: index + 1, at }));
}
