import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { auditKillSwitch } from '../../../src/evidence/kill-switch-trail.js';
import { engageKillSwitch } from '../../../src/journal/kill-switch.js';
import { packagePath } from '../../../src/platform/own-folders.js';
import { edit } from '../../evidence/scratch.js';
import { has } from '../../support/programs.js';
import { type Clone, FAIL, repository } from '../merge/repository.js';

const manual = readFileSync(packagePath('docs', 'evidence.md'), 'utf8');
const workflow = /^```yaml\n(# \.github[^]*?)^```/m.exec(manual)![1]!;

test.skipIf(!has('actionlint'))("the manual's CI job passes actionlint", () => {
  const lint = (input: string) => spawnSync('actionlint', ['-'], { input, encoding: 'utf8' });
  expect(lint(workflow)).toMatchObject({ status: 0, stdout: '' });
  expect(lint(workflow.replace('always()', 'allways()')).status).toBe(1);
});

/** Runs one of the job's steps as a runner would, with a `gh` that only notes what it is asked. */
function step(clone: Clone, name: string) {
  const { env, jobs } = parse(workflow);
  const bin = join(clone.dir, '..', 'bin');
  mkdirSync(bin, { recursive: true });
  const program = (file: string, body: string) =>
    writeFileSync(join(bin, file), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  program('smith', `exec "${process.execPath}" "${packagePath('dist', 'smith.js')}" "$@"`);
  program('gh', `echo "$1 $2" >> "${bin}/asked"`);
  const { run } = jobs.experiments.steps.find((each) => each.name === name);
  const { status, stdout, stderr } = spawnSync('bash', ['-e', '-c', run], {
    cwd: clone.dir,
    env: { ...process.env, ...env, PATH: `${bin}:${process.env.PATH}` },
    encoding: 'utf8',
  });
  expect(status, stdout + stderr).toBe(0);
}

test.skipIf(!has('git'))(
  'that job carries unmerged evidence along, and takes nothing else from its branch',
  async () => {
    const clone = repository();
    const job = async (work: (runner: Clone) => unknown) => {
      const runner = clone();
      step(runner, 'Take in the evidence that is not merged yet');
      await work(runner);
      step(runner, 'Propose the evidence');
      return runner;
    };
    const asked = join((await job(() => undefined)).dir, '..', 'bin', 'asked');
    expect(existsSync(asked)).toBe(false);

    const ids: string[] = [];
    const first = await job(async (runner) => {
      ids.push(await runner.run(FAIL));
      engageKillSwitch(runner.root, 'smith', 'Recovery is not confirmed.');
      await auditKillSwitch(runner.root);
    });
    expect(readFileSync(asked, 'utf8')).toContain('pr create');
    edit(first.root.registry, (text) => text.replaceAll('node.sh', 'unreviewed.sh'));
    first.commit();
    first.git('push', 'origin', 'HEAD:smith-evidence');
    const ana = clone();
    ids.push(await ana.commitRun());
    ana.git('push');

    await job(async (runner) => {
      expect(existsSync(runner.root.killSwitch)).toBe(true);
      expect(readFileSync(runner.root.registry, 'utf8')).not.toContain('unreviewed');
      ids.push(await runner.run());
    });
    ana.git('pull', '--ff-only', 'origin', 'smith-evidence');
    expect(ana.runs()).toEqual(ids);
    expect(ana.git('ls-files', 'findings', '*KILL_SWITCH').split('\n')).toHaveLength(2);
  },
);
