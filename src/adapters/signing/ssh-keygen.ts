// This module runs OpenSSH's `ssh-keygen -Y`, which makes and checks every signature. Smith does no cryptography itself.
// The calls block, briefly. A worker makes them only for the run that has the turn, and before its fault.
import { spawnSync, type SpawnSyncOptions } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseSignature, type Signature } from '../../domain/approval/signatures.js';
import { errorCode, SmithError } from '../../domain/errors.js';

/** Keeps a signature for Smith from serving as one for git, and the other way round. */
export const NAMESPACE = 'smith';
const CHECK_MS = 10_000;

export type Signed = Pick<Signature, 'statement' | 'signature'>;
type PathOf = (name: string) => string;

/** What the program printed, or undefined if it refused. With no `input` it has the terminal, to ask for a passphrase. */
function sshKeygen(args: string[], input?: string): string | undefined {
  const options: SpawnSyncOptions =
    input === undefined
      ? { stdio: ['inherit', 'pipe', process.stderr.isTTY ? 'inherit' : 'ignore'] }
      : { input, timeout: CHECK_MS };
  const { status, stdout, error } = spawnSync('ssh-keygen', args, { ...options, encoding: 'utf8' });
  if (errorCode(error) === 'ENOENT')
    throw new SmithError('Signatures need ssh-keygen on PATH. Install the client of OpenSSH 8.2 or later.');
  if (status === null) throw new SmithError('ssh-keygen did not run to its end.');
  return status === 0 ? stdout : undefined;
}

function withFiles<T>(files: Record<string, string>, work: (pathOf: PathOf) => T): T {
  const folder = mkdtempSync(join(tmpdir(), 'smith-signature-'));
  try {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    return work((name) => join(folder, name));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const armoured = (signature: string): string =>
  `-----BEGIN SSH SIGNATURE-----\n${signature}\n-----END SSH SIGNATURE-----\n`;

/** `key` is a file, or the public half of a key that the agent holds. Undefined if it cannot sign. */
export function sign(statement: string, key: { file: string } | { publicKey: string }): string | undefined {
  return withFiles({ statement, ...('publicKey' in key && { 'key.pub': key.publicKey }) }, (pathOf) => {
    const file = 'file' in key ? key.file : pathOf('key.pub');
    const signed = sshKeygen(['-q', '-Y', 'sign', '-n', NAMESPACE, '-f', file, pathOf('statement')]);
    return signed === undefined ? undefined : parseSignature(readFileSync(pathOf('statement.sig'), 'utf8'));
  });
}

/** The fingerprint of the key that signed this very statement, whoever holds it. Undefined if none did. */
export function signingKey({ statement, signature }: Signed): string | undefined {
  return withFiles({ signature: armoured(signature) }, (pathOf) => {
    const said = sshKeygen(['-Y', 'check-novalidate', '-n', NAMESPACE, '-s', pathOf('signature')], statement);
    return said?.match(/SHA256:\S+/)?.[0];
  });
}

/** The names on the first line of `allowedSigners` that fits the key, or those of its certificate. */
export function firstNames({ signature }: Signed, allowedSigners: string): string[] {
  return withFiles({ signature: armoured(signature), allowedSigners }, (pathOf) => {
    const args = ['-Y', 'find-principals', '-f', pathOf('allowedSigners'), '-s', pathOf('signature')];
    return sshKeygen(args, '')?.split('\n').filter(Boolean) ?? [];
  });
}

/** Whether `allowedSigners` lets the key sign for Smith under this name, today. */
export function maySignAs(name: string, { statement, signature }: Signed, allowedSigners: string): boolean {
  return withFiles({ signature: armoured(signature), allowedSigners }, (pathOf) => {
    const files = ['-f', pathOf('allowedSigners'), '-s', pathOf('signature')];
    return sshKeygen(['-Y', 'verify', '-n', NAMESPACE, '-I', name, ...files], statement) !== undefined;
  });
}
