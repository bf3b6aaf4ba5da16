import { readlinkSync } from 'node:fs';
import { listFolder } from '../../src/platform/files.js';
import { until } from './wait.js';

function worksIn(folder: string, pid: string) {
  try {
    return readlinkSync(`/proc/${pid}/cwd`).startsWith(folder);
  } catch {
    return false;
  }
}

export const processesIn = (folder: string) =>
  listFolder('/proc').filter((pid) => /^\d+$/.test(pid) && worksIn(folder, pid));

export const untilNoProcessIn = (folder: string) =>
  until(`the processes in ${folder} to end`, () => processesIn(folder).length === 0);
