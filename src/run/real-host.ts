// This module starts and opens runs on the real host, and connects them to its sources, actions and root.

import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Stop } from '../claims/timeline.js';
import { isWatchedBy010, linesOf010 } from '../compat/release-0.1-files.js';
import { codeFrom, newSeed } from '../drills/code.js';
import { carriesCode } from '../drills/drill-kinds.js';
import { drillSteps } from '../drills/steps.js';
import { earlierFaults } from '../evidence/trust.js';
import { actionProblems } from '../faults/program-check.js';
import { readRemarks } from '../faults/remarks.js';
import { type ActionResult, type Launch, runAction, succeeded } from '../faults/runner.js';
import {
  changedFiles,
  digestsOfRun,
  discardCopies,
  filesProblem,
  isEdited,
  type PinnedScripts,
  pinScripts,
  placeAction,
  type PlacedAction,
  watchWrites,
} from '../faults/scripts/pinned-scripts.js';
import { mayBeLive, runWithoutJournal, tidyRuns } from '../journal/current-run.js';
import type { Pinned } from '../journal/entries.js';
import type { Journal } from '../journal/journal-file.js';
import { isKillSwitchEngaged } from '../journal/kill-switch.js';
import { markInflight, rootNow, runFolder } from '../journal/run-folders.js';
import { isLocked, type JournalState } from '../journal/state.js';
import { backUp, journalOf, openRuns, startJournal } from '../journal/store.js';
import { systemClock } from '../platform/clock.js';
import { orNothing, watchPath } from '../platform/files.js';
import { endGroup, hostId, identify, stateOf } from '../platform/processes.js';
import { type Root, rootAt } from '../platform/root.js';
import { blackoutDuring, loadBlackouts } from '../registry/calendar.js';
import { definitionHash } from '../registry/definition.js';
import { SmithError } from '../shared/errors.js';
import type { Target } from '../shared/target.js';
import { factsOfSources, openSources } from '../sources/open-sources.js';
import { alertObjection } from '../sources/quiet.js';
import type { Context, Sources } from '../sources/source-kind.js';
import { shownFor, whyNotCovered } from './approval-check.js';
import { hasFailsafeService, launchFailsafe } from './failsafe-launch.js';
import { Run, timeoutMsOf } from './open-run.js';
import type { ActionName, ActionOptions, Outside } from './outside.js';
import { publisher } from './publish.js';

/** A fault that expires by itself gets this long past the maximum duration, so that Smith's restore comes first. */
const TTL_MARGIN_SECONDS = 30;
const KEPT_RESTORE_LOGS = 3;

/** A zone reads its blackouts by control's time, which is `offsetMs` behind its own. */
function vetoOn(root: Root, target: Target, offsetMs = 0): Stop | undefined {
  if (isKillSwitchEngaged(root)) return { reason: 'kill_switch' };
  const { windows, problems } = loadBlackouts(root);
  if (problems.length > 0)
    return {
      reason: 'blackout',
      detail: 'blackout.yaml became malformed, so it may hold a veto. Run "smith validate".',
    };
  const now = Date.now() - offsetMs;
  const blackout = blackoutDuring(windows, target, now, now);
  return blackout && { reason: 'blackout', detail: `The blackout "${blackout.name}" stopped the run.` };
}

/** `state` is kept current by the run's journal. */
export function realOutside(opened: Root, runId: string, state: JournalState): Outside {
  const { target, code_seed: seed = '', grant } = state.pinned;
  const root = (): Root => rootNow(opened, runId);
  const first = rootAt(state.pinned.checkout);
  // The fault's own files are in the checkout that injected it, so actions and sources go there while it exists.
  const acting = (): Root => (first.dir !== opened.dir && existsSync(first.registry) ? first : root());
  const scripts = (): PinnedScripts | undefined => (state.armed?.scripts ?? undefined) as PinnedScripts | undefined;
  let sources: { home: string; all: Sources } | undefined;

  const changedByInject = (): string[] | undefined => (state.inject ? state.injectEnded?.changed : []);

  /** A guessed file may be the very thing that a probe watches, so only declared ones stand in for it. */
  function placeSource(run: string[]): PlacedAction | undefined {
    const pinned = target.files && scripts();
    return pinned && placeAction({ run }, pinned, acting(), changedByInject(), true);
  }

  const drill = target.drill && drillSteps(target.drill, target, () => acting().home, seed);
  const ofRun: Omit<Context, 'target' | 'home'> = {
    place: placeSource,
    code: carriesCode(target) ? codeFrom(seed) : undefined,
    acknowledgement: () => (isLocked(state) ? 'locked' : state.acknowledged),
  };

  function sourcesNow(): Sources {
    const { home } = acting();
    if (sources?.home !== home) sources = { home, all: openSources(target, home, ofRun) };
    return sources.all;
  }

  /** Null stands for the root, which is all that another host or container is sure to see. */
  function ownFolder(): string | null {
    const store = backUp(root(), runId);
    return store && !target.host_independent && !hasFailsafeService() ? runFolder(store, runId) : null;
  }

  const stateFolder = (): string => (state.armed ? state.armed.folder : ownFolder()) ?? runFolder(root().local, runId);

  async function actOnce(
    name: ActionName,
    { unpinned, ...launch }: ActionOptions,
  ): Promise<{ result: ActionResult; isLate: boolean }> {
    const action = target[name];
    if (!action) return { result: { ended: 'not_started' }, isLate: false };
    const logs = runFolder(root().local, runId);
    if (existsSync(root().local)) orNothing(() => mkdirSync(logs, { recursive: true, mode: 0o700 }));
    const pinned = unpinned ? undefined : scripts();
    const changed = name === 'inject' ? [] : changedByInject();
    const place = (): PlacedAction | undefined => pinned && placeAction(action, pinned, acting(), changed);
    const placed = place();
    const log =
      name === 'restore' ? `restore-${Math.min(state.restores.length + 1, KEPT_RESTORE_LOGS)}` : name.replace('_', '-');
    let isLate = false;
    const markWrites = pinned && watchWrites(pinned, acting());
    const start = (given: Launch): Promise<ActionResult> =>
      drill?.act(name, state.drillPlan, given) ?? runAction(given);
    const result = await start({
      action: { ...action, run: placed?.run ?? action.run },
      home: placed?.cwd ?? acting().home,
      ttlSeconds: Math.ceil(target.max_duration_seconds + TTL_MARGIN_SECONDS),
      stateFolder: stateFolder(),
      timeoutMs: timeoutMsOf(action),
      logFile: join(logs, `${log}.log`),
      ...launch,
    }).finally(() => (isLate = placed?.finish() ?? false));
    orNothing(() => markWrites?.());
    if (name !== 'fault_check' || succeeded(result) || placed?.fromCopy !== false) return { result, isLate };
    // A checkout can come between Smith's look at the scripts and the check's own reading of them.
    const now = place();
    now?.finish();
    return now?.cwd === placed.cwd ? { result, isLate } : actOnce(name, { unpinned, ...launch });
  }

  /** A restore that moved files in the mirror runs again, so that a reload in it meets the real files as it left them. */
  async function act(name: ActionName, options: ActionOptions = {}): ReturnType<Outside['act']> {
    const deadline = performance.now() + (options.timeoutMs ?? timeoutMsOf(target.restore));
    const { result, isLate } = await actOnce(name, options);
    const timeoutMs = Math.floor(deadline - performance.now());
    if (name !== 'restore' || !isLate || !succeeded(result)) return result;
    // If the second run fails, the service may never have met those files.
    return timeoutMs > 0 ? (await actOnce(name, { ...options, timeoutMs })).result : { ended: 'timed_out' };
  }

  return {
    clock: systemClock,
    self: identify(process.pid),
    host: hostId(),
    stateOf,
    endGroup,
    sources: sourcesNow,
    act,
    drill,
    faultRemarks: () => readRemarks(stateFolder()),
    veto: () => vetoOn(root(), target, grant?.offsetMs),
    watchKillSwitch: (onChange) => watchPath(root().killSwitch, onChange),
    markInflight: () => markInflight(root(), target.id, runId),
    tidy: () => tidyRuns(root()),
    ...publisher(root, runId, state.pinned),

    alertObjection(looksBack) {
      const alerts = sourcesNow().alerts.filter(({ shows }) => looksBack || shows === 'states');
      const hasNotices = alerts.some(({ shows }) => shows === 'notices');
      return alertObjection(alerts, hasNotices ? (grant?.earlier_faults ?? earlierFaults(root(), target.id)) : []);
    },

    prepare() {
      const problem = actionProblems(target, root().home)[0] ?? filesProblem(target, root());
      if (problem) return { reason: 'inject_failed', detail: problem };
      const folder = ownFolder();
      const pinned = pinScripts(target, root(), join(folder ?? runFolder(root().local, runId), 'scripts'));
      // After the copy is made, since from then on no edit changes what runs.
      const wasShown = (state.approved ?? state.pinned.game_day ?? grant) !== undefined;
      const change = wasShown ? whyNotCovered(root(), target.id, shownFor(state.pinned)) : undefined;
      if (change === undefined) return { folder, scripts: pinned };
      discardCopies(pinned);
      return { reason: 'interrupted', detail: change };
    },

    fileDigests() {
      const pinned = scripts();
      return pinned && digestsOfRun(pinned, acting());
    },

    changedFiles() {
      const pinned = scripts();
      return pinned ? changedFiles(pinned, root()) : [];
    },

    areScriptsEdited() {
      const pinned = scripts();
      return pinned !== undefined && isEdited(pinned, acting(), state.injectEnded?.changed);
    },

    isAnotherFaultLive: () =>
      runWithoutJournal(root()) !== null ||
      openRuns(root()).some((other) => other.id !== runId && mayBeLive(other.state)),

    startFailsafe(mayWaitForService) {
      if (!mayWaitForService || !hasFailsafeService()) launchFailsafe(root(), runId);
    },
  };
}

const runs = new WeakMap<Journal, Run>();

/** Pins a definition, so that no later edit of the registry changes what the run injects or restores. */
export function beginRun(
  root: Root,
  runId: string,
  facts: Pick<
    Pinned,
    'target' | 'slack' | 'requested_by' | 'execution' | 'signatures' | 'game_day' | 'shown_files' | 'grant'
  >,
): void {
  const { target } = facts;
  const at = Date.now();
  const pinned = {
    ...facts,
    ...factsOfSources(target, root.home),
    ...(target.drill && { code_seed: newSeed() }),
    definition_hash: definitionHash(target),
    started_at: at,
    checkout: root.dir,
  };
  startJournal(root, runId, [{ type: 'admitted', pinned, writer: 'admission', n: 1, at }]);
}

/** One object for each run in this process, so that its steps share a restore that is under way. Undefined if there is none. */
export function openRun(root: Root, runId: string): Run | undefined {
  const journal = journalOf(root, runId);
  const older = journal.read() ? [] : linesOf010(root, runId);
  if (older.length > 0) {
    if (isWatchedBy010(root, runId))
      throw new SmithError('A failsafe of release 0.1.0 is ending this run. Wait for it.');
    startJournal(root, runId, older);
  }
  const state = journal.read();
  const run = state && (runs.get(journal) ?? new Run(runId, journal, state, realOutside(root, runId, state)));
  if (run) runs.set(journal, run);
  return run;
}
