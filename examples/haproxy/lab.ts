import { type Lab, startExample } from '../lab/lab.js';

export const startLab = (signal?: AbortSignal): Promise<Lab> =>
  startExample({ folder: new URL('.', import.meta.url), programs: { curl: 'curl' } }, signal);
