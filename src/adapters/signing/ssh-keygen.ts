// This module runs OpenSSH's `ssh-keygen -Y`, which makes and checks every signature. Smith does no cryptography itself.
import { spawn } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseSignature, type Signature } from '../../domain/approval/signatures.js';
import { SmithError } from '../../domain/errors.js';

/** Keeps a signature for Smith from serving as one for git, and the other way round. */
export const NAMESPACE = 'smith';
const CHECK_MS = 30_000;

export type Signed = Pick<Signature, 'statement' | 'signature'>;
type PathOf = (name: string) => string;

/** What the program printed, or undefined if it refused. With no `input` it has the terminal, to ask for a passphrase. */
function sshKeygen(args: string[], input?: string): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    const child =
      input === undefined
        ? spawn('ssh-keygen', args, { stdio: ['inherit', 'ignore', process.stderr.isTTY ? 'inherit' : 'ignore'] })
        : spawn('ssh-keygen', args, { stdio: ['pipe', 'pipe', 'ignore'], timeout: CHECK_MS });
    let output = '';
    child.stdout?.setEncoding('utf8').on('data', (text: string) => (output += text));
    child.stdin?.on('error', () => undefined).end(input);
    child.on('error', () =>
      reject(new SmithError('Signatures need ssh-keygen on PATH. Install the client of OpenSSH 8.2 or later.')),
    );
    child.on('close', (code, signal) =>
      signal ? reject(new SmithError('ssh-keygen was stopped.')) : resolve(code === 0 ? output : undefined),
    );
  });
}

async function withFiles<T>(files: Record<string, string>, work: (pathOf: PathOf) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'smith-signature-'));
  try {
    for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
    return await work((name) => join(folder, name));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

const armoured = (signature: string): string =>
  `-----BEGIN SSH SIGNATURE-----\n${signature}\n-----END SSH SIGNATURE-----\n`;

/** `key` is a file, or the public half of a key that the agent holds. Undefined if it cannot sign. */
export function sign(statement: string, key: { file: string } | { publicKey: string }): Promise<string | undefined> {
  return withFiles({ statement, ...('publicKey' in key && { 'key.pub': key.publicKey }) }, async (pathOf) => {
    const file = 'file' in key ? key.file : pathOf('key.pub');
    const signed = await sshKeygen(['-q', '-Y', 'sign', '-n', NAMESPACE, '-f', file, pathOf('statement')]);
    return signed === undefined ? undefined : parseSignature(await readFile(pathOf('statement.sig'), 'utf8'));
  });
}

/** The fingerprint of the key that signed this very statement, whoever holds it. Undefined if none did. */
export function signingKey({ statement, signature }: Signed): Promise<string | undefined> {
  return withFiles({ signature: armoured(signature) }, async (pathOf) => {
    const said = await sshKeygen(['-Y', 'check-novalidate', '-n', NAMESPACE, '-s', pathOf('signature')], statement);
    return said?.match(/SHA256:\S+/)?.[0];
  });
}

/** The names on the first line of `allowedSigners` that fits the key, or those of its certificate. */
export function firstNames({ signature }: Signed, allowedSigners: string): Promise<string[]> {
  return withFiles({ signature: armoured(signature), allowedSigners }, async (pathOf) => {
    const args = ['-Y', 'find-principals', '-f', pathOf('allowedSigners'), '-s', pathOf('signature')];
    return (await sshKeygen(args, ''))?.split('\n').filter(Boolean) ?? [];
  });
}

/** Whether `allowedSigners` lets the key sign for Smith under this name, today. */
export function maySignAs(name: string, { statement, signature }: Signed, allowedSigners: string): Promise<boolean> {
  return withFiles({ signature: armoured(signature), allowedSigners }, async (pathOf) => {
    const files = ['-f', pathOf('allowedSigners'), '-s', pathOf('signature')];
    return (await sshKeygen(['-Y', 'verify', '-n', NAMESPACE, '-I', name, ...files], statement)) !== undefined;
  });
}
