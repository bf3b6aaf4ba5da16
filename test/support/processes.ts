import { readlinkSync } from 'node:fs';
import { listFolder } from '../../src/adapters/files/files.js';
import { until } from './wait.js';

function worksIn(folder: string, pid: string) {
  try {
    return readlinkSync(`/proc/${pid}/cwd`).startsWith(folder);
  } catch {
    return false;
  }
}

export const untilNoProcessIn = (folder: string) =>
  until(`the processes in ${folder} to end`, () => !listFolder('/proc').some((pid) => worksIn(folder, pid)));
