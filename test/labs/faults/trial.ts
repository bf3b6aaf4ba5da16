// This module runs a built-in fault's three actions as a run does: read from a registry, each in a process group of its
// own that is ended unless it succeeds.
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, onTestFinished } from 'vitest';
import { faultAction } from '../../../src/faults/actions.js';
import { listFolder } from '../../../src/platform/files.js';
import { targetWith } from '../../registry/files.js';
import { until } from '../../support/wait.js';

/** Where the actions run. */
export interface Place {
  home: string;
  /** A command that the action is handed to, such as nsenter. */
  prefix?: string[];
  env?: Record<string, string>;
}

/** A folder that lasts as long as the test file, with a `bin` that is first on the actions' PATH. */
export function scratchHome() {
  const home = mkdtempSync(join(tmpdir(), 'smith-faults-'));
  mkdirSync(join(home, 'bin'));
  afterAll(() => rmSync(home, { recursive: true, force: true }));
  return home;
}

export const standIn = (home: string, name: string, script: string) =>
  writeFileSync(join(home, 'bin', name), `#!/bin/sh\n${script}`, { mode: 0o755 });

export const sh = ([program, ...args]: string[]) =>
  execFileSync(program, args, { encoding: 'utf8', stdio: 'pipe', env: { PATH: `${process.env.PATH}:/usr/sbin` } });

function readOrNothing(path: string) {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

export const stateOf = (pid: number) => /\) (\S)/.exec(readOrNothing(`/proc/${pid}/stat`))?.[1];

export const commandOf = (pid: number) => readOrNothing(`/proc/${pid}/cmdline`).replaceAll('\0', ' ');

export function end(pid: number) {
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It has ended already.
  }
}

/** One run of a fault. Whatever it leaves running is ended after the test. */
export function trial(fault: object, { home, prefix = [], env }: Place) {
  const target = targetWith({ inject: undefined, restore: undefined, fault: JSON.stringify(fault) });
  const id = randomUUID();
  const folder = join(home, 'runs', id);
  mkdirSync(folder, { recursive: true });
  const processes = () =>
    listFolder('/proc')
      .filter((pid) => /^\d+$/.test(pid) && readOrNothing(`/proc/${pid}/environ`).includes(`run=${id}\0`))
      .map(Number);
  onTestFinished(() => processes().forEach(end));

  function start(run: string[], ttl = 600) {
    const [program, ...args] = [...prefix, ...run];
    const child = spawn(program, args, {
      cwd: home,
      detached: true,
      env: {
        PATH: `${home}/bin:${process.env.PATH}`,
        HOME: '/nonexistent',
        SMITH_FAULT_TTL_SECONDS: `${ttl}`,
        SMITH_RUN_STATE_DIR: folder,
        ...env,
      },
    });
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (output += data));
    const stop = () => end(-child.pid!);
    const ended = once(child, 'close').then(([code]) => {
      // Stricter than a run, which spares the group of an action that succeeded.
      stop();
      return { code, output };
    });
    return { stop, ended };
  }
  const said = async (run: string[], ttl?: number) => {
    const { code, output } = await start(run, ttl).ended;
    return code === 0 ? 'done' : `exit ${code}: ${output}`;
  };
  return {
    folder,
    processes,
    startInject: () => start(target.inject.run),
    inject: (ttl?: number) => said(target.inject.run, ttl),
    restore: () => said(target.restore.run),
    examine: () => said(faultAction(target.fault!, 'examine').run),
    check: async () => ['present', 'absent'][(await start(target.fault_check!.run).ended).code] ?? 'unknown',
    untilNothingRuns: () => until("the run's processes to end", () => processes().length === 0),
  };
}
