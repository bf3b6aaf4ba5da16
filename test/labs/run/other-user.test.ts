import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { packagePath } from '../../../src/platform/own-folders.js';
import { lacking } from '../../support/programs.js';
import { useStage } from '../../support/stage.js';

const NOBODY = 65_534;

describe.skipIf(process.getuid?.() !== 0 && !lacking('root, to act as another user'))(
  'a second user of one root',
  async () => {
    const { smith, liveFault } = await useStage();

    test('is told whose the private files are, and never that a healthy run is stranded', async () => {
      // The checkout may be in a home that the other user cannot enter.
      const copy = join(smith.root.dir, 'smith');
      mkdirSync(copy);
      for (const name of ['dist', 'package.json']) cpSync(packagePath(name), join(copy, name), { recursive: true });
      cpSync(process.execPath, join(copy, 'node'));
      chmodSync(smith.root.dir, 0o755);
      const asNobody = (...args: string[]) =>
        spawnSync(join(copy, 'node'), [join(copy, 'dist', 'smith.js'), ...args], {
          uid: NOBODY,
          gid: NOBODY,
          cwd: copy,
          env: { PATH: process.env.PATH },
          encoding: 'utf8',
        });

      const runId = await liveFault({}, { service_probe: { type: 'command', run: ['true'] } });
      const told = /may not read review-resilience\/smith\/\.local\/[^]*its\s+owner,\s+root/;
      expect(JSON.parse(asNobody('status', '--json').stdout).in_flight).toMatchObject({
        run_id: runId,
        stranded: false,
      });
      expect(asNobody('status').stdout).toMatch(told);
      expect(asNobody('recover')).toMatchObject({ status: 1, stderr: expect.stringMatching(told) });
      await smith.cli('abort');
      await smith.outcome(runId);
    });
  },
);
