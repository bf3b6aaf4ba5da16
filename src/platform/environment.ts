// This module builds the environment of the programs that the registry names.

import { lstatSync, mkdirSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { createFile, listFolder } from './files.js';

// A user with no passwd entry, as in a container run under any uid, is given a home and a name. Its HOME would be `/`,
// where no script can keep a note, and ssh would refuse to run for it.

const WRAPPER = 'libnss_wrapper.so';

function hasName(): boolean {
  try {
    userInfo();
    return true;
  } catch {
    return false;
  }
}

/** Debian keeps libraries in a folder for each architecture. */
const hasWrapper = (): boolean =>
  [
    '/usr/lib64',
    ...listFolder('/usr/lib').flatMap((name) => (name.includes('-linux-') ? `/usr/lib/${name}` : [])),
  ].some((folder) => listFolder(folder).includes(WRAPPER));

/** Variables for the programs that Smith starts. Never throws, since a restore may need none of them. */
export function namelessUserVariables(): Record<string, string> {
  if (hasName()) return {};
  try {
    const [uid, gid] = [process.getuid?.(), process.getgid?.()];
    const folder = join(tmpdir(), `smith-home-${uid}`);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const found = lstatSync(folder);
    if (found.uid !== uid || !found.isDirectory()) return {};
    const HOME = process.env.HOME && process.env.HOME !== '/' ? process.env.HOME : folder;
    if (!hasWrapper()) return { HOME };
    const passwd = join(folder, `passwd-${encodeURIComponent(HOME)}`);
    createFile(passwd, `smith:x:${uid}:${gid}::${HOME}:/bin/sh\n`);
    return { HOME, LD_PRELOAD: WRAPPER, NSS_WRAPPER_PASSWD: passwd, NSS_WRAPPER_GROUP: '/etc/group' };
  } catch {
    return {};
  }
}

const ALWAYS = /^(PATH|HOME|LANG|LANGUAGE|LC_[A-Z]+)$/;

/** PATH, HOME, the locale and the variables named. A program never sees the worker's other secrets. */
export function minimalEnvironment(names: string[]): Record<string, string> {
  const environment: Record<string, string> = {};
  for (const [name, value] of Object.entries(process.env)) {
    if (value !== undefined && (ALWAYS.test(name) || names.includes(name))) environment[name] = value;
  }
  return { ...environment, ...namelessUserVariables() };
}
