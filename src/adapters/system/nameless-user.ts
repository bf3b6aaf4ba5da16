// This module gives a home and a name to a user that has no passwd entry, as in a container that is run under any uid.
// Such a user's HOME is `/`, where no script can keep a note, and ssh refuses to run for it at all.
import { lstatSync, mkdirSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { createFile, listFolder } from '../files/files.js';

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
