// This module keeps the keys of control and the zones: each public one in the repository, and a host's one private key
// in its state folder, outside the work tree.

import { createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stateStores } from '../journal/run-folders.js';
import { discardFile, listFolder, orNothing, readText, replaceFile } from '../platform/files.js';
import { fromRoot, publicKeyPath, type Root } from '../platform/root.js';
import { CONTROL_NAME, ZONE_NAME, ZONE_NAME_RULE } from '../registry/target-schema.js';
import { misuse } from '../shared/errors.js';
import { oneLine } from '../shared/text.js';

/** One end's own private key, and the other end's public one. */
export interface Keys {
  own: KeyObject;
  other: KeyObject;
}

const hostOf = (name: string): string => (name === CONTROL_NAME ? "control's host" : `the host of ${name}`);

const namesIn = (folder: string, ending: string): string[] =>
  listFolder(folder).flatMap((file) => (file.endsWith(ending) ? file.slice(0, -ending.length) : []));

/** Those whose public key is in this checkout. */
export const zonesWithKeys = (root: Root): string[] =>
  namesIn(join(root.home, 'zones'), '.pub').filter((name) => name !== CONTROL_NAME && ZONE_NAME.test(name));

/** Whose private key this user holds on this host, and where. */
function heldKey(root: Root): { name: string; path: string } | undefined {
  const folders = stateStores(root).map((store) => join(store, 'zones'));
  return folders.flatMap((folder) =>
    namesIn(folder, '.key').map((name) => ({ name, path: join(folder, `${name}.key`) })),
  )[0];
}

export const isControl = (root: Root): boolean => heldKey(root)?.name === CONTROL_NAME;

function checkName(name: string): void {
  if (!ZONE_NAME.test(name)) throw misuse(`"${oneLine(name, 60)}" is no zone's name. Use ${ZONE_NAME_RULE}.`);
}

function publicKeyOf(root: Root, name: string): KeyObject {
  const path = publicKeyPath(root, name);
  const text = readText(path);
  if (text === undefined)
    throw misuse(
      `There is no ${fromRoot(root, path)}. Check the name, or run "smith zone init ${name}" on ${hostOf(name)}, commit that file and pull it.`,
    );
  const key = orNothing(() => createPublicKey(text.replace(/^\uFEFF/, '')));
  if (key?.asymmetricKeyType === 'ed25519') return key;
  throw misuse(`${fromRoot(root, path)} is damaged. "smith zone init ${name}" on ${hostOf(name)} writes it again.`);
}

function privateKeyOf(root: Root, name: string): KeyObject {
  const held = heldKey(root);
  const key = held?.name === name && orNothing(() => createPrivateKey(readText(held.path) ?? ''));
  if (key) return key;
  throw misuse(
    `This host has no private key of ${name} that can be read. Check the user and XDG_STATE_HOME, or run "smith zone init ${name}" on ${hostOf(name)}.`,
  );
}

/** They are read for each message, so a key that is replaced and pulled counts at once. */
export function keysOf(root: Root, own: string, other: string): Keys {
  const keys = { other: publicKeyOf(root, other), own: privateKeyOf(root, own) };
  if (createPublicKey(keys.own).equals(publicKeyOf(root, own))) return keys;
  throw misuse(
    `${fromRoot(root, publicKeyPath(root, own))} is not the key that ${hostOf(own)} holds. Pull there, or run "smith zone init ${own} --replace" there and commit the file.`,
  );
}

/** Throws unless this host can speak for the zone. */
export function checkZone(root: Root, name: string): void {
  checkName(name);
  if (name === CONTROL_NAME) throw misuse('Control is no zone. Run its worker without --zone.');
  keysOf(root, name, CONTROL_NAME);
}

export interface Initialised {
  zone: string;
  /** From the root. */
  public_key: string;
  created: boolean;
}

/** Safe to repeat: without `replace`, a key that is held is kept, and another host's public key is never overwritten. */
export function initZone(root: Root, name: string, replace: boolean): Initialised {
  checkName(name);
  const held = heldKey(root);
  // Two ends that shared a state folder would take each other's journals for their own.
  if (held && held.name !== name)
    throw misuse(
      `This user holds the key of ${held.name} on this host, and ${name} must not share its state. Use another host, or another user or XDG_STATE_HOME with a checkout of its own.`,
    );
  const [store] = stateStores(root);
  if (!store) throw misuse('There is no folder for the private key. Set XDG_STATE_HOME to a folder that lasts.');

  const path = publicKeyPath(root, name);
  const kept = held && !replace ? privateKeyOf(root, name) : undefined;
  const committed = orNothing(() => publicKeyOf(root, name));
  if (committed && !replace && !(kept && createPublicKey(kept).equals(committed)))
    throw misuse(
      `${fromRoot(root, path)} belongs to a key that this host does not hold. To make a new key in its place, add --replace.`,
    );

  const key = kept ?? generateKeyPairSync('ed25519').privateKey;
  if (!kept) {
    const file = join(store, 'zones', `${name}.key`);
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    if (held) discardFile(held.path);
    writeFileSync(file, key.export({ type: 'pkcs8', format: 'pem' }), { mode: 0o600, flag: 'wx', flush: true });
  }
  mkdirSync(dirname(path), { recursive: true });
  replaceFile(path, createPublicKey(key).export({ type: 'spki', format: 'pem' }));
  return { zone: name, public_key: fromRoot(root, path), created: !kept };
}
