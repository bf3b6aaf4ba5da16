// This module connects a run to the real host: its sources, its actions, its root and its failsafe process.

import { spawn } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import {
  changedFiles,
  isEdited,
  type PinnedScripts,
  pinScripts,
  placeAction,
} from '../adapters/actions/pinned-scripts.js';
import { actionProblems } from '../adapters/actions/program.js';
import { type ActionResult, runAction, succeeded } from '../adapters/actions/runner.js';
import { loadBlackouts } from '../adapters/config/blackouts.js';
import { earlierFaults } from '../adapters/evidence/earlier-faults.js';
import { packagePath } from '../adapters/files/package-path.js';
import { isKillSwitchEngaged } from '../adapters/root/kill-switch.js';
import { type Root, rootAt } from '../adapters/root/root.js';
import { mayBeLive, runWithoutJournal, tidyRuns } from '../adapters/run/current.js';
import { markInflight } from '../adapters/run/inflight.js';
import { orNothing, rootNow, runFolder } from '../adapters/run/places.js';
import { backUp, openRuns } from '../adapters/run/store.js';
import type { Sources } from '../adapters/sources/contract.js';
import { openSources } from '../adapters/sources/index.js';
import { alertObjection } from '../adapters/sources/quiet.js';
import { systemClock } from '../adapters/system/clock.js';
import { endGroup, hostId, identify, stateOf } from '../adapters/system/processes.js';
import { blackoutDuring } from '../domain/calendar.js';
import type { JournalState } from '../domain/journal/state.js';
import type { Target } from '../domain/target.js';
import type { Stop } from '../domain/timeline.js';
import type { ActionName, ActionOptions, Outside } from './outside.js';
import { publisher } from './publish.js';
import { timeoutMsOf } from './run.js';

/** A fault that expires by itself gets this long past the maximum duration, so that Smith's restore comes first. */
const TTL_MARGIN_SECONDS = 30;
const KEPT_RESTORE_LOGS = 3;

/** The failsafe needs no speed. V8's optimising compilers and a roomy heap would cost it 40 MB. */
const SMALL_NODE = ['--liftoff-only', '--max-semi-space-size=1', '--no-opt', '--optimize-for-size'];

const hasFailsafeService = (): boolean => process.env.SMITH_FAILSAFE === 'service';

function vetoOn(root: Root, target: Target): Stop | undefined {
  if (isKillSwitchEngaged(root)) return { reason: 'kill_switch' };
  const { windows, problems } = loadBlackouts(root);
  if (problems.length > 0)
    return {
      reason: 'blackout',
      detail: 'blackout.yaml became malformed, so it may hold a veto. Run "smith validate".',
    };
  const now = Date.now();
  const blackout = blackoutDuring(windows, target, now, now);
  return blackout && { reason: 'blackout', detail: `The blackout "${blackout.name}" stopped the run.` };
}

/** `state` is kept current by the run's journal. */
export function realOutside(opened: Root, runId: string, state: JournalState): Outside {
  const { target } = state.pinned;
  const root = (): Root => rootNow(opened, runId);
  const first = rootAt(state.pinned.checkout);
  // The fault's own files are in the checkout that injected it, so actions and sources go there while it exists.
  const acting = (): Root => (first.dir !== opened.dir && existsSync(first.registry) ? first : root());
  const scripts = (): PinnedScripts | undefined => (state.armed?.scripts ?? undefined) as PinnedScripts | undefined;
  let sources: { home: string; all: Sources } | undefined;

  function sourcesNow(): Sources {
    const { home } = acting();
    if (sources?.home !== home) sources = { home, all: openSources(target, home) };
    return sources.all;
  }

  /** Null stands for the root, which is all that another host or container is sure to see. */
  function ownFolder(): string | null {
    const store = backUp(root(), runId);
    return store && !target.host_independent && !hasFailsafeService() ? runFolder(store, runId) : null;
  }

  async function actOnce(
    name: ActionName,
    { unpinned, ...launch }: ActionOptions,
  ): Promise<{ result: ActionResult; isLate: boolean }> {
    const action = target[name];
    if (!action) return { result: { ended: 'not_started' }, isLate: false };
    const logs = runFolder(root().local, runId);
    if (existsSync(root().local)) orNothing(() => mkdirSync(logs, { recursive: true, mode: 0o700 }));
    const pinned = unpinned ? undefined : scripts();
    const changed = state.inject && name !== 'inject' ? state.injectEnded?.changed : [];
    const placed = pinned && placeAction(action, pinned, acting(), changed);
    const log =
      name === 'restore' ? `restore-${Math.min(state.restores.length + 1, KEPT_RESTORE_LOGS)}` : name.replace('_', '-');
    let isLate = false;
    const result = await runAction({
      action: { ...action, run: placed?.run ?? action.run },
      home: placed?.cwd ?? acting().home,
      ttlSeconds: Math.ceil(target.max_duration_seconds + TTL_MARGIN_SECONDS),
      stateFolder: (state.armed ? state.armed.folder : ownFolder()) ?? logs,
      timeoutMs: timeoutMsOf(action),
      logFile: join(logs, `${log}.log`),
      ...launch,
    }).finally(() => (isLate = placed?.finish() ?? false));
    return { result, isLate };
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
    veto: () => vetoOn(root(), target),
    markInflight: () => markInflight(root(), target.id, runId),
    tidy: () => tidyRuns(root()),
    ...publisher(root, runId, state.pinned),

    alertObjection(looksBack) {
      const alerts = sourcesNow().alerts.filter(({ shows }) => looksBack || shows === 'states');
      const hasNotices = alerts.some(({ shows }) => shows === 'notices');
      return alertObjection(alerts, hasNotices ? earlierFaults(root(), target.id) : []);
    },

    prepare() {
      const [problem] = actionProblems(target, root().home);
      if (problem) return { reason: 'inject_failed', detail: problem };
      const folder = ownFolder();
      return { folder, scripts: pinScripts(target, root(), join(folder ?? runFolder(root().local, runId), 'scripts')) };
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
      if (mayWaitForService && hasFailsafeService()) return;
      const args = [...SMALL_NODE, packagePath('dist', 'failsafe.js'), root().dir, runId];
      // In a session of its own, so that neither Ctrl-C nor the worker's death reaches it.
      spawn(process.execPath, args, { cwd: '/', detached: true, stdio: 'ignore' })
        .on('error', () => undefined)
        .unref();
    },
  };
}
