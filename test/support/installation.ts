import { type ChildProcess, spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { stringify } from 'yaml';
import { osUser } from '../../src/cli/context.js';
import { startRun } from '../../src/client.js';
import { readAudit } from '../../src/evidence/audit-log.js';
import type { RunRecord } from '../../src/evidence/record.js';
import { readRecords } from '../../src/evidence/records.js';
import { outcomeOfRun } from '../../src/journal/current-run.js';
import { phaseOf } from '../../src/journal/state.js';
import { openRuns, stateOfRun } from '../../src/journal/store.js';
import { listFolder } from '../../src/platform/files.js';
import { packagePath } from '../../src/platform/own-folders.js';
import { signalGroup } from '../../src/platform/processes.js';
import { type Root, rootAt } from '../../src/platform/root.js';
import { type DevServer, type DevServerOptions, startDevServer } from '../../src/platform/temporal/dev-server.js';
import { findTemporal } from '../../src/platform/temporal/temporal-program.js';
import type { Phase, RunStatus } from '../../src/run/run-request.js';
import { until } from './wait.js';

export interface Finished {
  code: number | null;
  stdout: string;
  stderr: string;
  /** stdout, parsed. */
  readonly json: ReturnType<typeof JSON.parse>;
}

export interface Spawned {
  child: ChildProcess;
  /** stdout and stderr so far. */
  output(): string;
  done: Promise<Finished>;
}

type Env = Record<string, string | undefined>;

/** None of the user's own Temporal, Slack or Linear may be reached from a test. */
const cleanEnv = (): Env =>
  Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(TEMPORAL_|SLACK_|LINEAR_|SMITH_(?!CACHE|TEMPORAL|DEBUG)|NODE_EXTRA_CA|FORCE_COLOR)/.test(name),
    ),
  );

/** A root, the built command line and, once `up` has been called, a real Temporal server and worker. */
export class Installation {
  readonly queue = 'smith';
  readonly spawned: Spawned[] = [];
  program = packagePath('dist', 'smith.js');
  /** What each command is started through, such as nsenter. */
  launcher: string[] = [];
  server?: DevServer;
  client!: Client;
  worker!: Spawned;

  private constructor(
    readonly root: Root,
    readonly env: Env,
    private readonly isScratch: boolean,
  ) {}

  static async create({ root: dir, env }: { root?: string; env?: Env } = {}) {
    const root = rootAt(dir ?? mkdtempSync(join(tmpdir(), 'smith-root-')));
    mkdirSync(root.home, { recursive: true });
    const own = {
      SMITH_ROOT: root.dir,
      SMITH_TEMPORAL_CLI: await findTemporal(),
      TEMPORAL_CONFIG_FILE: join(root.dir, 'no-profile.toml'),
    };
    return new Installation(root, { ...cleanEnv(), ...own, ...env }, dir === undefined);
  }

  get address() {
    return this.server!.address;
  }

  get uiUrl() {
    return this.server!.uiUrl!;
  }

  async startServer(options: Partial<DevServerOptions> = {}) {
    this.server = await startDevServer({ program: this.env.SMITH_TEMPORAL_CLI!, ...options });
    Object.assign(this.env, { TEMPORAL_ADDRESS: this.server.address, SMITH_UI_URL: this.server.uiUrl ?? undefined });
    // A restarted server keeps its port, and so its client.
    this.client ??= new Client({ connection: Connection.lazy({ address: this.server.address }), identity: 'test' });
  }

  async up(options: Partial<DevServerOptions> = {}) {
    await this.startServer(options);
    this.worker = await this.startWorker();
    return this;
  }

  /** Starts a long-running command, and waits until it says that it is ready. */
  async serve(args: string[], env: Env = {}) {
    const service = this.spawnWith(env, args);
    await until(
      `smith ${args[0]} to be ready`,
      () => service.output().includes('ready') || service.child.exitCode !== null,
    );
    if (service.child.exitCode !== null) throw new Error(service.output());
    return service;
  }

  /** A worker that is ready may still have the control workflow to replay, or its server to find again. */
  workerAnswers = () =>
    until('a worker to answer', () => this.client.workflow.getHandle('smith-control').query('status'));

  async restartWorker(env: Env = {}) {
    this.worker = await this.startWorker(env);
    await this.workerAnswers();
  }

  startWorker = (env: Env = {}) => this.serve(['worker'], env);
  spawn = (...args: string[]) => this.spawnWith({}, args);
  cli = (...args: string[]) => this.spawn(...args).done;

  spawnWith(env: Env, args: string[]): Spawned {
    const [file, ...words] = [...this.launcher, process.execPath, this.program, ...args];
    const child = spawn(file!, words, {
      cwd: tmpdir(),
      env: { ...this.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    let [stdout, stderr] = ['', ''];
    child.stdout.setEncoding('utf8').on('data', (text) => (stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (stderr += text));
    const done = new Promise<Finished>((resolve) =>
      child.on('close', (code) =>
        resolve(Object.defineProperty({ code, stdout, stderr }, 'json', { get: () => JSON.parse(stdout) }) as Finished),
      ),
    );
    this.spawned.push({ child, done, output: () => stdout + stderr });
    return this.spawned.at(-1)!;
  }

  write = (name: string, text: string) => writeFileSync(join(this.root.home, name), text);
  enroll = (...targets: object[]) =>
    this.write('registry.yaml', stringify({ version: 1, targets }, { aliasDuplicateObjects: false }));

  /** Submits a run as the command line does, without the second of CPU that a new process takes to load Temporal. */
  submit = (target: string) => startRun(this, { target, requested_by: osUser() });

  /** Starts a run, and gives its id once it has passed its gates. */
  async start(target: string): Promise<string> {
    const { workflowId } = await this.submit(target);
    const { refusal } = await until('the gates', async () => (await this.status(workflowId)).preflight);
    if (refusal) throw new Error(`The run did not start: ${refusal.reason}`);
    return workflowId;
  }

  status = (runId: string) => this.client.workflow.getHandle(runId).query<RunStatus>('status');
  phase = (runId: string, phase: Phase) =>
    until(`${runId} to be ${phase}`, async () => (await this.status(runId)).phase === phase);
  /** What the run's journal says. */
  journal = (runId: string) => stateOfRun(this.root, runId)!;
  journalPhase = (runId: string) => this.journal(runId) && phaseOf(this.journal(runId)).phase;
  outcome = (runId: string) => until(`the outcome of ${runId}`, () => outcomeOfRun(this.root, runId), 110_000);
  records = () => readRecords(this.root).records.map(({ record }) => record as RunRecord);
  audit = () => readAudit(this.root).lines;
  findings = () => listFolder(this.root.findings).map((name) => readFileSync(join(this.root.findings, name), 'utf8'));

  async close() {
    for (const { child } of this.spawned) child.kill('SIGKILL');
    await Promise.all(this.spawned.map(({ done }) => done));
    for (const { state } of openRuns(this.root)) if (state.failsafe) signalGroup(state.failsafe.process, 'SIGKILL');
    await this.client?.connection.close();
    await this.server?.stop();
    if (this.isScratch) rmSync(this.root.dir, { recursive: true, force: true, maxRetries: 3 });
  }
}
