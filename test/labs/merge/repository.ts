// This module gives tests a repository with a remote and clones, and the steps that people take in them.

import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { type RunPlan, syntheticRegistry, syntheticRun } from '../../../bench/synthetic-run.js';
import merge from '../../../src/cli/commands/merge.js';
import verify from '../../../src/cli/commands/verify.js';
import { appendAudit } from '../../../src/evidence/audit-log.js';
import { trustedRecords } from '../../../src/evidence/trust.js';
import { withOpenFinding } from '../../../src/findings/finding-files.js';
import { type Root, rootAt } from '../../../src/platform/root.js';
import { addRun, call, callAsync, daysAgo } from '../../evidence/scratch.js';

Object.assign(process.env, {
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_EDITOR: 'true',
  GIT_AUTHOR_NAME: 'Test',
  GIT_AUTHOR_EMAIL: 'test@example.com',
  GIT_COMMITTER_NAME: 'Test',
  GIT_COMMITTER_EMAIL: 'test@example.com',
});

export const FAIL = { alertedAfter: null };

/** Every run is on one day, so that their records compete for names. */
let startedAt = new Date(daysAgo(1)).setUTCHours(1, 0, 0, 0);

export class Clone {
  readonly root: Root;

  constructor(
    readonly dir: string,
    folder: string,
  ) {
    this.root = rootAt(join(dir, folder));
  }

  /** False if git stopped, as at a conflict. */
  tries = (...args: string[]) => spawnSync('git', args, { cwd: this.dir }).status === 0;

  git(...args: string[]) {
    const { status, stdout, stderr } = spawnSync('git', args, { cwd: this.dir, encoding: 'utf8' });
    expect(status, `git ${args.join(' ')}: ${stdout}${stderr}`).toBe(0);
    return stdout.trim();
  }

  commit() {
    this.git('add', '-A');
    this.git('commit', '--allow-empty', '-m', 'Add evidence');
  }

  /** Leaves what a run leaves, and returns its id. */
  async run(plan: Partial<RunPlan> = {}, isRepeat = false) {
    const { target = 'proxy' } = plan;
    const timed = { startedAt: (startedAt += 1000), ...plan };
    const { run_id } = syntheticRun({ target, ...timed });
    await appendAudit(this.root, { event: 'inject', target, run_id, action: 'stop-node-b' });
    await addRun(this.root, target, 0, timed, isRepeat ? (record) => withOpenFinding(this.root, record) : undefined);
    return run_id;
  }

  async commitRun(plan: Partial<RunPlan> = {}) {
    const id = await this.run(plan);
    this.commit();
    return id;
  }

  /** Commits a run on a new branch, and comes back. */
  async runOnBranch(name: string, plan: Partial<RunPlan> = {}) {
    this.git('switch', '-c', name);
    const id = await this.commitRun(plan);
    this.git('switch', '-');
    return id;
  }

  async merge(options = {}) {
    const { code, json } = await callAsync(merge, this.root, { json: true, ...options });
    return { code, ...json };
  }

  /** Runs a git command, and `smith merge` at each conflict. */
  async through(command: string, ...args: string[]) {
    const carryOn = ['rebase', 'cherry-pick', 'revert'].includes(command) ? [command, '--continue'] : ['commit'];
    for (let done = this.tries(command, ...args); !done; done = this.tries(...carryOn)) {
      expect(this.git('ls-files', '--unmerged')).not.toBe('');
      expect(await this.merge()).toMatchObject({ code: 0, damage: [] });
      expect(this.git('ls-files', '--unmerged')).toBe('');
    }
  }

  verify = (options = {}) => call(verify, this.root, { json: true, ...options }).json;
  problems = () => this.verify().damage.map(({ problem }) => problem);

  /** The ids of the runs that count, oldest first, in evidence that must be whole. */
  runs() {
    const { records, damage } = trustedRecords(this.root);
    expect(damage).toEqual([]);
    return records.map(({ record }) => 'run_id' in record && record.run_id);
  }
}

/** Returns a way to make clones of a new repository, whose root is in `folder`. */
export function repository(folder = '.') {
  const dir = mkdtempSync(join(tmpdir(), 'smith-git-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  const outside = new Clone(dir, '.');
  outside.git('init', '--bare', '--initial-branch=main', 'origin');
  let count = 0;
  const clone = (...flags: string[]) => {
    outside.git('clone', ...flags, `file://${dir}/origin`, `clone-${++count}`);
    return new Clone(join(dir, `clone-${count}`), folder);
  };
  const first = clone();
  mkdirSync(first.root.home, { recursive: true });
  writeFileSync(first.root.registry, syntheticRegistry(['proxy', 'mesh']));
  first.commit();
  first.git('push', '--set-upstream', 'origin', 'HEAD:main');
  return clone;
}
