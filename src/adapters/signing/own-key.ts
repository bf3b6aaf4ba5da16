// This module signs a statement for the person at the terminal, with the key that they name or one that their agent holds.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import { EXIT, SmithError } from '../../domain/errors.js';
import { fingerprintIn } from './allowed-signers.js';
import { sign } from './ssh-keygen.js';

const AGENT_MS = 10_000;

/** An agent often holds several keys. A certificate is never listed itself, since its authority is. */
async function agentKey(listed: string[]): Promise<string | undefined> {
  const held = await promisify(execFile)('ssh-add', ['-L'], { timeout: AGENT_MS }).then(
    ({ stdout }) => stdout.split('\n').filter(Boolean),
    () => [],
  );
  return (
    held.find((line) => listed.includes(fingerprintIn(line) ?? '')) ??
    held.find((line) => /^\S+-cert-/.test(line)) ??
    held[0]
  );
}

/** `listed` are the fingerprints in `allowed_signers`. Undefined if no key was named and no agent holds one. */
export async function signWithOwnKey(
  statement: string,
  file: string | undefined,
  listed: string[],
): Promise<string | undefined> {
  if (file !== undefined) {
    const signature = existsSync(file) ? sign(statement, { file }) : undefined;
    if (signature) return signature;
    throw new SmithError(
      `--key names "${file}", which cannot sign. Name a private SSH key that only you may read, or the public half of one ` +
        'that your agent holds. A key with a passphrase needs a terminal or the agent.',
      EXIT.usage,
    );
  }
  const publicKey = await agentKey(listed);
  if (publicKey === undefined) return undefined;
  const signature = sign(statement, { publicKey });
  if (signature) return signature;
  throw new SmithError('The SSH agent did not sign. Unlock it, or name a key with --key FILE.', EXIT.usage);
}
