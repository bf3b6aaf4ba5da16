import { spawnSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { readAudit } from '../../../src/evidence/audit-log.js';
import { packagePath } from '../../../src/platform/own-folders.js';
import { UNCONFIRMED } from '../../evidence/scratch.js';
import { has } from '../../support/programs.js';
import { type Clone, repository } from './repository.js';

const smith = ({ root }: Clone, ...args: string[]) =>
  spawnSync(process.execPath, [packagePath('dist', 'smith.js'), '--root', root.dir, ...args], { encoding: 'utf8' });
const gateThatRefuses = (clone: Clone) => JSON.parse(smith(clone, 'dry-run', 'mesh', '--json').stdout).gate;

function publish(clone: Clone) {
  clone.commit();
  clone.git('push');
}

describe.skipIf(!has('git'))('what is committed holds in a fresh clone:', () => {
  test('an unconfirmed restore, until a recovery is committed too', async () => {
    const clone = repository();
    const ana = clone();
    await ana.run(UNCONFIRMED);
    publish(ana);
    const ben = clone('--depth=1');
    expect(smith(ben, 'status').stdout).toContain('NOT RESTORED');
    expect(gateThatRefuses(ben)).toBe('concurrency');
    expect(smith(ben, 'recover').status).toBe(6);
    expect(smith(ben, 'recover', '--mended', '--reason', 'Started by hand.').status).toBe(0);
    publish(ben);
    expect(gateThatRefuses(clone())).not.toBe('concurrency');
  });

  test('the kill switch, and the next run notes that someone removed it', () => {
    const clone = repository();
    const ana = clone();
    smith(ana, 'init');
    expect(smith(ana, 'abort').stdout).toContain('Commit and push review-resilience/smith/KILL_SWITCH');
    publish(ana);
    expect(gateThatRefuses(clone())).toBe('kill_switch');

    ana.git('rm', ana.root.killSwitch);
    publish(ana);
    const ben = clone();
    expect(smith(ben, 'run', 'not-enrolled', '--yes').status).toBe(5);
    expect(readAudit(ben.root).lines.filter(({ event }) => event.startsWith('kill_switch'))).toMatchObject([
      { event: 'kill_switch_engaged' },
      { event: 'kill_switch_lifted', by: 'unknown' },
    ]);
  });
});
