// This module sets up the scratch root in which the demo runs, and removes it afterwards.

import { type ChildProcess, spawn, type StdioOptions } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { packagePath } from '../platform/own-folders.js';
import { freePort } from '../platform/ports.js';
import { endWithThisProcess, identify } from '../platform/processes.js';
import { rootAt } from '../platform/root.js';
import { SmithError } from '../shared/errors.js';
import { registryFor } from './experiments.js';
import {
  killPart,
  PARTS,
  type Plan,
  PLAN_FILE,
  startPart,
  statusFrom,
  untilStarted,
  urlOf,
} from './service-control.js';

const SMITH_SCRIPT = packagePath('dist', 'smith.js');
/** Nothing else is passed on, so the demo cannot reach the user's own Temporal, Slack or root. */
const INHERITED = ['PATH', 'TERM', 'NO_COLOR', 'LANG', 'TZ', 'USER', 'SMITH_DEBUG'];

/** A scratch root with the demo's service and an engine, on which the real `smith` is run. */
export class Stage {
  readonly root = rootAt(mkdtempSync(join(tmpdir(), 'smith-demo-')));
  private stopEngine?: () => Promise<unknown>;

  constructor(private readonly temporalProgram: string) {}

  private spawnSmith(args: string[], stdio: StdioOptions): ChildProcess {
    const env = {
      ...Object.fromEntries(INHERITED.map((name) => [name, process.env[name]])),
      // Temporal's profiles are found through HOME.
      HOME: this.root.dir,
      TMPDIR: this.root.dir,
      SMITH_ROOT: this.root.dir,
      SMITH_TEMPORAL_CLI: this.temporalProgram,
    };
    // Detached, so that a Ctrl-C reaches it only when the demo passes it on, and only once.
    return spawn(process.execPath, [SMITH_SCRIPT, ...args], { cwd: this.root.dir, env, stdio, detached: true });
  }

  async startService(): Promise<void> {
    const { home, registry } = this.root;
    const ports = {} as Plan['ports'];
    for (const name of PARTS) ports[name] = await freePort();
    const plan: Plan = { ports, owner: identify(process.pid) };
    mkdirSync(home, { recursive: true });
    writeFileSync(join(home, PLAN_FILE), JSON.stringify(plan));
    writeFileSync(registry, JSON.stringify(registryFor(plan), null, 2));
    // In turn, so that the first scrape finds the nodes up.
    for (const name of PARTS) {
      startPart(home, name);
      await untilStarted(name, async () => (await statusFrom(urlOf(plan, name))) !== undefined);
    }
  }

  async startEngine(): Promise<void> {
    const args = ['up', '--port', `${await freePort()}`, '--ui-port', `${await freePort()}`];
    const engine = this.spawnSmith(args, ['ignore', 'pipe', 'pipe']);
    const exited = once(engine, 'exit');
    if (engine.pid !== undefined) endWithThisProcess(engine.pid, exited, 'TERM');
    this.stopEngine = () => {
      engine.kill('SIGTERM');
      return exited;
    };
    let output = '';
    const ready = new Promise<boolean>((resolve) => {
      const hear = (chunk: Buffer): void => {
        output += chunk.toString();
        if (/\bready\b/i.test(output)) resolve(true);
      };
      engine.stdout?.on('data', hear);
      engine.stderr?.on('data', hear);
      engine.once('close', () => resolve(false));
    });
    if (!(await ready)) throw new SmithError(`The demo's engine did not start. ${output.trim().split('\n').at(-1)}`);
  }

  /** Runs a command to its end and gives its exit code. An abort is passed on as one Ctrl-C. */
  async smith(args: string[], stdio: StdioOptions, signal: AbortSignal): Promise<number | null> {
    const child = this.spawnSmith(args, stdio);
    const interrupt = (): void => void child.kill('SIGINT');
    signal.addEventListener('abort', interrupt);
    await once(child, 'exit');
    signal.removeEventListener('abort', interrupt);
    return child.exitCode;
  }

  /** What a command prints with --json. */
  async json<T>(args: string[]): Promise<T> {
    const { stdout } = this.spawnSmith([...args, '--json'], ['ignore', 'pipe', 'ignore']);
    return JSON.parse(stdout ? await text(stdout) : '') as T;
  }

  async clear(): Promise<void> {
    await this.stopEngine?.();
    for (const name of PARTS) killPart(this.root.home, name);
    rmSync(this.root.dir, { recursive: true, force: true, maxRetries: 5 });
  }
}
