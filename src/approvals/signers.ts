// This module matches keys to people by `allowed_signers`, to tell who made a signature or to pick a key to sign with.
// `ssh-keygen` decides what the list allows. It reports only a key's first line, so the other lines are found here.

import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, lstatSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { decodeText } from '../platform/decode.js';
import type { Root } from '../platform/root.js';
import { misuse, safeMessage } from '../shared/errors.js';
import { firstNames, maySignAs, NAMESPACE, revocationOf, sign, type Signed, signingKey } from './ssh-keygen.js';

export interface Signer {
  key: string;
  /** The names under which the key may sign today. */
  names: [string, ...string[]];
  /** Every name that the list gives the key, even on a line that has expired or is only for git. */
  aliases: string[];
}

export const allowedSignersFile = (root: Root): string => join(root.home, 'allowed_signers');

/** An absent file lists nobody. */
export function readAllowedSigners(root: Root): string {
  const file = allowedSignersFile(root);
  try {
    return existsSync(file) ? decodeText(readFileSync(file)) : '';
  } catch (error) {
    throw misuse(`allowed_signers cannot be read. ${safeMessage(error)}`);
  }
}

/** OpenSSH's binary list as it is, or public keys as text in whatever form an editor saved them. */
function readRevokedKeys(root: Root): Buffer | undefined {
  const file = join(root.home, 'revoked_keys');
  if (!lstatSync(file, { throwIfNoEntry: false })) return undefined;
  try {
    const bytes = readFileSync(file);
    return bytes.toString('latin1').startsWith('SSHKRL') ? bytes : Buffer.from(decodeText(bytes));
  } catch (error) {
    throw misuse(`revoked_keys cannot be read. ${safeMessage(error)}`);
  }
}

/** The fingerprint of the public key on a line, as `ssh-keygen` prints it. */
function fingerprintIn(line: string): string | undefined {
  const key = /(?:^|\s)(?:sk-|ssh-|ecdsa-|rsa-)\S+\s+(AAAA[A-Za-z0-9+/=]+)/.exec(line)?.[1];
  return key && `SHA256:${createHash('sha256').update(key, 'base64').digest('base64').replace(/=+$/, '')}`;
}

function listedKeys(allowedSigners: string): { key: string; names: string[] }[] {
  return allowedSigners.split('\n').flatMap((line) => {
    const names = /^\s*(?:"([^"]*)"|([^#\s]\S*))/.exec(line);
    const key = fingerprintIn(line);
    return names && key ? [{ key, names: (names[1] ?? names[2] ?? '').split(',') }] : [];
  });
}

export const fingerprintsOf = (root: Root): string[] => listedKeys(readAllowedSigners(root)).map(({ key }) => key);

const isPattern = (name: string): boolean => /[*?!]/.test(name);

/** From what `ssh-keygen` logged when it found no name for a key. */
function whyNameless(key: string, log: string): string {
  const invalid = /Certificate invalid: (expired|not yet valid)/.exec(log)?.[1];
  if (invalid === 'expired') return `The certificate of the key ${key} has expired. Get a new one.`;
  if (invalid) return `The certificate of the key ${key} is not valid yet. Check the worker's clock.`;
  if (/key has expired|key is not yet valid/.test(log))
    return `The line in allowed_signers for the authority of the key ${key} is out of date.`;
  if (log.includes('no valid principals'))
    return `The certificate of the key ${key} has no name that its authority's line in allowed_signers allows.`;
  return `The key ${key} is not in allowed_signers, beside the registry.`;
}

/** Who made a signature, or else why it counts for nobody. */
export function identifySigner(signed: Signed, root: Root): Signer | string {
  const allowedSigners = readAllowedSigners(root);
  const key = signingKey(signed);
  if (!key) return 'The signature is damaged, or was made for another run, definition or decision.';
  const listed = listedKeys(allowedSigners).flatMap((line) => (line.key === key ? line.names : []));
  const found = firstNames(signed, allowedSigners);
  const aliases = [...new Set([...listed, ...found.names])];
  if (aliases.length === 0) return whyNameless(key, found.log);
  if (aliases.every(isPattern)) return `allowed_signers has the key ${key} under a pattern. Give it one person's name.`;

  const names: string[] = [];
  for (const name of aliases) if (!isPattern(name) && maySignAs(name, signed, allowedSigners)) names.push(name);
  const [first, ...others] = names;
  if (first === undefined)
    return `The line of ${aliases.join(', ')} in allowed_signers is out of date, or its namespaces leave out "${NAMESPACE}".`;
  const revoked = readRevokedKeys(root);
  const revocation = revoked && revocationOf(first, signed, allowedSigners, revoked);
  if (revocation === 'revoked') return `The key ${key}, or its certificate or authority, is revoked in revoked_keys.`;
  if (revocation === 'unreadable')
    return 'No key counts while revoked_keys is malformed. Give it one public key a line, or make it with "ssh-keygen -k".';
  return { key, names: [first, ...others], aliases };
}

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
    throw misuse(
      `--key names "${file}", which cannot sign. Name a private SSH key that only you may read, or the public half of one ` +
        'that your agent holds. A key with a passphrase needs a terminal or the agent.',
    );
  }
  const publicKey = await agentKey(listed);
  if (publicKey === undefined) return undefined;
  const signature = sign(statement, { publicKey });
  if (signature) return signature;
  throw misuse('The SSH agent did not sign. Unlock it, or name a key with --key FILE.');
}
