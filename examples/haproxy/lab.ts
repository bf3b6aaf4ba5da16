// This module starts the HAProxy lab.
import { type Lab, startExample } from '../lab/lab.js';

export const startLab = (signal?: AbortSignal): Promise<Lab> =>
  startExample({ folder: new URL('.', import.meta.url), programs: { socat: 'socat' } }, signal);
