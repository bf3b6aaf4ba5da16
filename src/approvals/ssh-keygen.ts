// This module runs OpenSSH's `ssh-keygen -Y`, which makes and checks every signature. Smith does no cryptography itself.
// The calls block, briefly. A worker makes them only for the run that has the turn, and before its fault.
import { spawnSync, type SpawnSyncOptions } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { errorCode, SmithError } from '../shared/errors.js';
import { parseSignature, type Signature } from './statements.js';

/** Keeps a signature for Smith from serving as one for git, and the other way round. */
export const NAMESPACE = 'smith';
const CHECK_MS = 10_000;

export type Signed = Pick<Signature, 'statement' | 'signature'>;
type PathOf = (name: string) => string;

/** `output` is undefined if the program refused. With no `input` it has the terminal, to ask for a passphrase. */
function sshKeygen(args: string[], input?: string): { output: string | undefined; log: string } {
  const options: SpawnSyncOptions =
    input === undefined
      ? { stdio: ['inherit', 'pipe', process.stderr.isTTY ? 'inherit' : 'ignore'] }
      : { input, timeout: CHECK_MS };
  const { status, stdout, stderr, error } = spawnSync('ssh-keygen', args, { ...options, encoding: 'utf8' });
  if (errorCode(error) === 'ENOENT')
    throw new SmithError('Signatures need ssh-keygen on PATH. Install the client of OpenSSH 8.2 or later.');
  if (status === null) throw new SmithError('ssh-keygen did not run to its end.');
  return { output: status === 0 ? stdout : undefined, log: stderr };
}

function withFiles<T>(files: Record<string, string | Buffer>, work: (pathOf: PathOf) => T): T {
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
    const signed = sshKeygen(['-q', '-Y', 'sign', '-n', NAMESPACE, '-f', file, pathOf('statement')]).output;
    return signed === undefined ? undefined : parseSignature(readFileSync(pathOf('statement.sig'), 'utf8'));
  });
}

/** The fingerprint of the key that signed this very statement, whoever holds it. Undefined if none did. */
export function signingKey({ statement, signature }: Signed): string | undefined {
  return withFiles({ signature: armoured(signature) }, (pathOf) => {
    const said = sshKeygen(['-Y', 'check-novalidate', '-n', NAMESPACE, '-s', pathOf('signature')], statement);
    return said.output?.match(/SHA256:\S+/)?.[0];
  });
}

/** The names on the first line of `allowedSigners` that fits the key, or those of its certificate. */
export function firstNames({ signature }: Signed, allowedSigners: string): { names: string[]; log: string } {
  return withFiles({ signature: armoured(signature), allowedSigners }, (pathOf) => {
    const args = ['-v', '-Y', 'find-principals', '-f', pathOf('allowedSigners'), '-s', pathOf('signature')];
    const { output, log } = sshKeygen(args, '');
    return { names: output?.split('\n').filter(Boolean) ?? [], log };
  });
}

function verify(name: string, signed: Signed, allowedSigners: string, revoked?: Buffer): ReturnType<typeof sshKeygen> {
  return withFiles({ signature: armoured(signed.signature), allowedSigners, ...(revoked && { revoked }) }, (pathOf) => {
    const files = ['-f', pathOf('allowedSigners'), '-s', pathOf('signature')];
    const revocations = revoked ? ['-vvv', '-r', pathOf('revoked')] : [];
    return sshKeygen(['-Y', 'verify', '-n', NAMESPACE, '-I', name, ...files, ...revocations], signed.statement);
  });
}

/** Whether `allowedSigners` lets the key sign for Smith under this name, today. */
export const maySignAs = (name: string, signed: Signed, allowedSigners: string): boolean =>
  verify(name, signed, allowedSigners).output !== undefined;

/** What a revocation list says of a key that may sign under this name. */
export function revocationOf(
  name: string,
  signed: Signed,
  allowedSigners: string,
  revoked: Buffer,
): 'none' | 'revoked' | 'unreadable' {
  const { output, log } = verify(name, signed, allowedSigners, revoked);
  if (output !== undefined) return 'none';
  return log.includes('Key is revoked') ? 'revoked' : 'unreadable';
}
