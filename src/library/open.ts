// This module is `openSmith`. Each method checks its arguments, and loads the operation that its command also calls.

import { stripVTControlCharacters } from 'node:util';
import { findRoot } from '../platform/root.js';
import { resultOf } from '../run/run-request.js';
import { EXIT, misuse, safeMessage, SmithError } from '../shared/errors.js';
import { checkOptions, checkTarget, SERVER_KINDS } from './arguments.js';
import { needRoot, type Say } from './caller.js';
import { EngineKeeper } from './engine-keeper.js';
import type { OpenOptions, Progress, ProgressOptions, RunOptions, Smith } from './smith.js';

type Tell = (event: Progress) => void;

const unheard: Say = () => undefined;

const asSmithError = (error: unknown): SmithError =>
  error instanceof SmithError ? error : new SmithError(safeMessage(error), EXIT.broken, { cause: error });

/** Says each line once, and without a terminal's colours. */
function notesTo(tell: Tell): Say {
  const said = new Set<string>();
  return (line) => {
    if (!said.has(line)) tell({ type: 'note', text: stripVTControlCharacters(line).trim() });
    said.add(line);
  };
}

const countsTo =
  (tell: Tell) =>
  (done: number, total: number): void =>
    tell({ type: 'scan', done, total });

/** Finds the root, once, and starts nothing. Only a run needs an engine. */
// eslint-disable-next-line @typescript-eslint/require-await -- Bad use rejects, as it does in every method.
export async function openSmith(options: OpenOptions = {}): Promise<Smith> {
  checkOptions('openSmith', options, { root: 'text' });
  const root = findRoot(options.root);
  const keeper = new EngineKeeper(root);
  /** The calls under way, each with the means to abort it. */
  const calls = new Map<Promise<unknown>, AbortController>();
  let closed: Promise<void> | undefined;

  /** The result is a copy by way of JSON, so that it is what the command prints, and the caller's to change. */
  async function call<T>(
    work: (tell: Tell, stop: AbortController) => Promise<T>,
    listener?: ProgressOptions,
  ): Promise<T> {
    if (closed) throw misuse('This Smith is closed. Call openSmith() for another.');
    const stop = new AbortController();
    const thrown: unknown[] = [];
    const tell: Tell = (event) => {
      try {
        if (thrown.length === 0) listener?.onProgress?.(event);
      } catch (error) {
        thrown.push(error);
        stop.abort();
      }
    };
    const working = work(tell, stop).catch((error: unknown) => Promise.reject(asSmithError(error)));
    calls.set(working, stop);
    const result = await working.finally(() => calls.delete(working));
    if (thrown.length > 0) throw thrown[0];
    return JSON.parse(JSON.stringify(result)) as T;
  }

  async function run(
    target: string,
    { key, signal }: RunOptions,
    tell: Tell,
    stop: AbortController,
  ): ReturnType<Smith['run']> {
    const abort = (): void => stop.abort();
    if (signal?.aborted) abort();
    signal?.addEventListener('abort', abort);
    try {
      const say = notesTo(tell);
      const { outcome } = await (
        await import('./run.js')
      ).runTarget<never>(keeper, target, {
        key,
        say,
        signal: stop.signal,
        async loadAttendant() {
          const { attend } = await import('./attend.js');
          return { attend: (started) => attend(started, stop.signal, say, tell) };
        },
      });
      return resultOf(outcome);
    } finally {
      signal?.removeEventListener('abort', abort);
    }
  }

  async function close(): Promise<void> {
    for (const stop of calls.values()) stop.abort();
    await Promise.allSettled(calls.keys());
    await keeper.release();
  }

  return {
    run: (target, options = {}) =>
      call(async (tell, stop) => {
        checkTarget('run', target);
        checkOptions('run', options, { signal: 'signal', onProgress: 'function', key: 'text' });
        return run(target, options, tell, stop);
      }, options),
    dryRun: (target) =>
      call(async () => {
        checkTarget('dryRun', target);
        return (await (await import('./dry-run.js')).dryRunTarget(root, target, unheard)).result;
      }),
    status: () => call(async () => (await import('./ask.js')).askRoot(root, 'status', null)),
    scan: (options = {}) =>
      call(async (tell) => {
        checkOptions('scan', options, { ...SERVER_KINDS, rules: 'texts', routes: 'text', onProgress: 'function' });
        return (await (await import('./scan.js')).scanServers(root, options, countsTo(tell))).result;
      }, options),
    coverage: (options = {}) =>
      call(async (tell) => {
        checkOptions('coverage', options, { ...SERVER_KINDS, onProgress: 'function' });
        const found = await (await import('./coverage.js')).findCoverage(root, options, countsTo(tell));
        return found ?? (await import('../rules/coverage/coverage.js')).NO_COVERAGE;
      }, options),
    due: (options = {}) =>
      call(async () => {
        checkOptions('due', options, { live: 'boolean' });
        return (await import('./due.js')).listDue(needRoot(root), options);
      }),
    verify: (options = {}) =>
      call(async () => {
        checkOptions('verify', options, { head: 'text' });
        return (await import('./verify.js')).verifyRoot(root, options);
      }),
    abort: (options = {}) =>
      call(async () => {
        checkOptions('abort', options, { reason: 'text', by: 'text' });
        const { result, isRestored } = await (await import('./abort.js')).abortAll(root, options, unheard);
        // With no `recovered`, the result could not say so.
        if (isRestored || result.recovered) return result;
        throw new SmithError(
          'The kill signal was sent, but a fault may be live. Run "smith recover".',
          EXIT.unrecovered,
        );
      }),
    close: () => (closed ??= close()),
  };
}
