// This module reads `allowed_signers`, the list of who holds which key, and tells who made a signature.
// `ssh-keygen` decides what the list allows. It reports only a key's first line, so the other lines are found here.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { EXIT, safeMessage, SmithError } from '../../domain/errors.js';
import { decodeText } from '../files/decode.js';
import type { Root } from '../root/root.js';
import { firstNames, maySignAs, NAMESPACE, type Signed, signingKey } from './ssh-keygen.js';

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
    throw new SmithError(`allowed_signers cannot be read. ${safeMessage(error)}`, EXIT.usage);
  }
}

/** The fingerprint of the public key on a line, as `ssh-keygen` prints it. */
export function fingerprintIn(line: string): string | undefined {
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

/** Who made a signature, or else why it counts for nobody. */
export function identifySigner(signed: Signed, allowedSigners: string): Signer | string {
  const key = signingKey(signed);
  if (!key) return 'The signature is damaged, or was made for another run, definition or decision.';
  const listed = listedKeys(allowedSigners).flatMap((line) => (line.key === key ? line.names : []));
  const aliases = [...new Set([...listed, ...firstNames(signed, allowedSigners)])];
  if (aliases.length === 0) return `The key ${key} is not in allowed_signers, beside the registry.`;
  if (aliases.every(isPattern)) return `allowed_signers has the key ${key} under a pattern. Give it one person's name.`;

  const names: string[] = [];
  for (const name of aliases) if (!isPattern(name) && maySignAs(name, signed, allowedSigners)) names.push(name);
  const [first, ...others] = names;
  return first === undefined
    ? `The line of ${aliases.join(', ')} in allowed_signers is out of date, or its namespaces leave out "${NAMESPACE}".`
    : { key, names: [first, ...others], aliases };
}
