// This module makes real SSH keys for the tests of signed approvals.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sign } from '../../src/approvals/ssh-keygen.js';

export class Keys {
  readonly dir = mkdtempSync(join(tmpdir(), 'smith-keys-'));

  constructor(...names: string[]) {
    for (const name of names) this.make(name);
  }

  file = (name: string) => join(this.dir, name);
  make = (name: string, type = 'ed25519') =>
    execFileSync('ssh-keygen', ['-q', '-t', type, '-N', '', '-f', this.file(name)]);
  /** A line of allowed_signers, which starts with `names` and any options. */
  line = (name: string, names = name) => `${names} ${readFileSync(this.file(`${name}.pub`), 'utf8')}`;
  sign = (name: string, statement: string) => sign(statement, { file: this.file(name) })!;
  remove = () => rmSync(this.dir, { recursive: true, force: true });
}
