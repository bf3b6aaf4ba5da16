// This module reads what a run's built-in fault has remarked, from where its launcher left it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { orNothing } from '../platform/files.js';
import { type FaultRemark, remarksIn } from '../shared/fault-remarks.js';
import { REMARKS_FILE } from './shell.js';

export const readRemarks = (stateFolder: string): FaultRemark[] =>
  remarksIn(orNothing(() => readFileSync(join(stateFolder, REMARKS_FILE), 'utf8')) ?? '');
