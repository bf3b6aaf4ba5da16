// This module is preloaded into a worker. While the file STALL exists, the gates block its thread, as a long parse does.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { env } from 'node:process';

const { readFileSync } = fs;
fs.readFileSync = (path, ...rest) => {
  if (String(path).endsWith('registry.yaml') && new Error().stack.includes('checkGates')) {
    for (let waited = 0; waited < 1000 && fs.existsSync(env.STALL); waited++)
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  }
  return readFileSync(path, ...rest);
};
syncBuiltinESMExports();
