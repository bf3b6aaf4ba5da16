// This module gives a test a root with scripts in it, and runs their placed actions for real.

import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import { changedFiles, pinScripts, placeAction, scriptsReader } from '../../src/faults/scripts/pinned-scripts.js';
import { rootAt } from '../../src/platform/root.js';
import { targetWith } from '../registry/files.js';

type Role = 'inject' | 'restore' | 'fault_check';
export const sh = (body: string) => `#!/bin/sh\nset -eu\n${body}\n`;
/** A script that works in its own folder, with a line for each verb. */
export const verbs = (inject: string, restore: string, check = 'true') =>
  sh(`cd "$(dirname "$0")"\ncase $1 in\ninject) ${inject};;\nrestore) ${restore};;\ncheck) ${check};;\nesac`);

function scratch(parent: string) {
  const folder = mkdtempSync(join(parent, 'smith-pin-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export class WorkTree {
  top = scratch(tmpdir());
  root = rootAt(join(this.top, 'repo/ops'));
  target = targetWith();
  pinned!: ReturnType<typeof pinScripts>;
  changed: string[] | undefined;

  /** Paths start from the registry's folder. */
  constructor(files: Record<string, string>, program = './actions/fault.sh') {
    mkdirSync(this.root.home, { recursive: true });
    this.write(files);
    this.use({ inject: [program, 'inject'], restore: [program, 'restore'], fault_check: [program, 'check'] });
  }

  path = (name: string) => resolve(this.root.home, name);
  has = (name: string) => existsSync(this.path(name));
  read = (name: string) => readFileSync(this.path(name), 'utf8');
  remove = (name: string) => rmSync(this.path(name), { recursive: true });
  scripts = () => scriptsReader(this.root)(this.target);
  hash = () => this.scripts().scriptsHash;

  write(files: Record<string, string>) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(this.path(name)), { recursive: true });
      writeFileSync(this.path(name), text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
    }
  }

  use(actions: Partial<Record<Role, string[]>>) {
    for (const [name, run] of Object.entries(actions)) this.target[name as Role] = { name, run, env: [] };
    return this;
  }

  rename() {
    renameSync(this.root.dir, `${this.root.dir} moved`);
    this.root = rootAt(`${this.root.dir} moved`);
  }

  pin(stateParent = this.top) {
    this.pinned = JSON.parse(JSON.stringify(pinScripts(this.target, this.root, join(scratch(stateParent), 'pin'))));
    return this;
  }

  inject(stateParent?: string) {
    const { code, output } = this.pin(stateParent).run('inject');
    if (code !== 0) throw new Error(output);
    this.changed = changedFiles(this.pinned, this.root);
    return this;
  }

  place = (role: Role) => placeAction(this.target[role]!, this.pinned, this.root, this.changed);

  run(role: Role) {
    const { run, cwd, fromCopy, finish } = this.place(role);
    const { status, stdout, stderr } = spawnSync(run[0]!, run.slice(1), { cwd, encoding: 'utf8' });
    finish();
    return { code: status, output: `${stdout}${stderr}`.trim(), fromCopy };
  }
}
