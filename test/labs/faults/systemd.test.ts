// These tests run the systemd fault against a real systemd.
import { readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { has, hasNamespaces } from '../../support/programs.js';
import { keepsTheContract } from './contract.js';
import { startManager } from './manager.js';
import { scratchHome, sh, trial } from './trial.js';

const home = scratchHome();
const units = join(home, 'units');
const flag = join(home, 'flag');
const stop = { type: 'systemd', unit: 'agent' };
const stopping = (unit = 'agent') => trial({ ...stop, unit }, { home });

const shell = (script: string) => sh(['sh', '-ec', `PATH=${home}/bin:$PATH; cd ${units}; ${script}`]);
const status = () => shell('systemctl show -P ActiveState agent').trim();

/** Every unit that is not at rest. Mounts and devices are the machine's. */
const picture = () =>
  shell('systemctl list-units --plain --full --no-legend --type=service,socket,timer,path,target,scope')
    .split('\n')
    .map((line) => line.split(/ +/).slice(0, 4).join(' '));

const ONE_JOB = '[Service]\nType=oneshot\nExecStart=\nExecStart=/bin/true';
const SOCKET = '[Socket]\nListenStream=/run/agent.sock';

/** Writes units, each with these lines under [Unit], and runs the commands. A name with no type is a service's. */
function given(files: Record<string, string>, commands: string) {
  for (const [name, lines] of Object.entries({ agent: '', ...files })) {
    const [file, service] = name.includes('.')
      ? [name, '']
      : [`${name}.service`, '[Service]\nExecStart=/bin/sleep 3600'];
    writeFileSync(join(units, file), `${service}\n[Unit]\nDefaultDependencies=no\n${lines}\n`);
  }
  shell(`systemctl daemon-reload; ${commands}`);
}

type Case = [what: string, files: Record<string, string>, commands: string, unit?: string];
const [AGENT, BOTH] = ['systemctl start agent', 'systemctl start agent; systemctl start other'];
const OTHER_STOPPED = `${AGENT}; systemctl stop other`;
const RELATIONS = ['Requires', 'Requisite', 'BindsTo', 'PartOf', 'StopPropagatedFrom'];
const UNNEEDED = { agent: 'Wants=other.service', other: 'StopWhenUnneeded=yes' };

// prettier-ignore
const REFUSED: Record<string, Case[]> = {
  'would stop with this one': [
    ...RELATIONS.map((key): Case => [`a running unit has ${key}= on it`, { other: `${key}=agent.service` }, BOTH]),
    ['it propagates its stop', { agent: 'PropagatesStopTo=other.service', other: '' }, BOTH],
    ['the dependent has an escaped name', { 'a\\x2db': 'PartOf=agent.service' }, `${AGENT} 'a\\x2db.service'`],
    ['the dependent is still starting', { other: 'PartOf=agent.service\n[Service]\nType=oneshot' }, `${AGENT}; systemctl start --no-block other`],
    ['a unit that only it needs has a dependent', { ...UNNEEDED, third: 'PartOf=other.service' }, `${AGENT} third`],
  ],
  'refuse to start the socket': [
    ["a socket's service runs", { 'agent.socket': SOCKET }, `systemctl start agent.socket; ${AGENT}`, 'agent.socket'],
  ],
  'could not be undone': [
    ['it is transient', {}, 'systemd-run --unit=passing -p DefaultDependencies=no sleep 3600', 'passing'],
    ['it is masked', {}, `${AGENT}; ln -sf /dev/null agent.service; systemctl daemon-reload`],
    ['it may not be started by hand', { agent: 'RefuseManualStart=yes', other: 'Wants=agent.service' }, 'systemctl start other'],
  ],
  'changed on disk': [['its file is deleted', {}, `${AGENT}; rm agent.service`]],
  'could not start again': [
    ['its condition has lapsed', { agent: `ConditionPathExists=${flag}` }, `${AGENT}; rm ${flag}`],
    ["an instance's assertion has lapsed", { 'agent@': `AssertPathExists=${home}/%i` }, `${AGENT}@flag; rm ${flag}`, 'agent@flag'],
    ['its requisite has ended', { agent: 'Requisite=other.service', other: '' }, `systemctl start other; ${AGENT}; systemctl stop --job-mode=ignore-dependencies other`],
    ['a unit that it requires is gone', {}, `${AGENT}; echo Requires=gone.service >>agent.service; systemctl daemon-reload`],
  ],
  'left running': [
    ['it wants a unit that somebody has stopped', { agent: 'Wants=other.service', other: '' }, OTHER_STOPPED],
    ['its first job does', { agent: 'Wants=job.service', job: `Wants=other.service\n${ONE_JOB}`, other: '' }, `${AGENT} job; systemctl stop other`],
    ['its stop starts a unit', { agent: 'OnSuccess=other.service', other: '' }, AGENT],
  ],
  'take the host down': [['its stop ends the manager', {}, `${AGENT}; echo SuccessAction=exit >>agent.service; systemctl daemon-reload`]],
  'no such unit': [['its name is misspelt', {}, AGENT, 'agnet']],
};

// prettier-ignore
const SOUND: Case[] = [
  ['its dependents are stopped', { other: RELATIONS.map((key) => `${key}=agent.service`).join('\n'), third: 'PartOf=other.service' }, `${AGENT} third`],
  ['a running unit only wants it', { other: 'Wants=agent.service' }, BOTH],
  ["a socket's service is stopped", { 'agent.socket': SOCKET }, 'systemctl start agent.socket', 'agent.socket'],
  ['a socket starts a service for each connection', { 'agent.socket': `${SOCKET}\nAccept=yes`, 'agent@': '' }, 'systemctl start agent.socket', 'agent.socket'],
  ['a service has a socket', { 'agent.socket': SOCKET }, `systemctl start agent.socket; ${AGENT}`],
  ["a timer's service runs", { 'agent.timer': '[Timer]\nOnActiveSec=1h' }, `${AGENT} agent.timer`, 'agent.timer'],
  ['its condition holds', { 'agent@': `ConditionPathExists=${home}/%i` }, `${AGENT}@flag`, 'agent@flag'],
  ['its requisite runs', { agent: 'Requisite=other.service', other: '' }, `systemctl start other; ${AGENT}`],
  ['it requires a job that ends', { agent: 'Requires=job.service\nAfter=job.service', job: ONE_JOB }, AGENT],
  ['it wants units that cannot start', { agent: 'Wants=gone.service other.service', other: 'ConditionPathExists=/nonexistent' }, AGENT],
  ['a unit that only it needs stops and starts with it', UNNEEDED, AGENT],
  ['that unit is needed by another too', { ...UNNEEDED, third: 'Requires=other.service' }, `${AGENT} third`],
  ['it has used up its starts', { agent: 'StartLimitIntervalSec=1h\nStartLimitBurst=1', other: 'Wants=agent.service' }, 'systemctl start other'],
  ['its stop counts as a failure', { agent: '[Service]\nExecStop=/bin/false' }, AGENT],
];

describe.skipIf(!hasNamespaces() || !has('systemctl', 'systemd-analyze'))('the systemd fault', () => {
  beforeAll(() => startManager(home));
  beforeEach(() => {
    for (const file of readdirSync(units)) if (file !== 'default.target') rmSync(join(units, file));
    shell("systemctl daemon-reload; systemctl stop '*.socket' '*.timer' '*.service'; systemctl reset-failed");
    writeFileSync(flag, '');
  });

  describe('among other units', () => {
    beforeEach(() =>
      given({ ...UNNEEDED, third: 'Wants=agent.service', idle: 'PartOf=agent.service' }, `${AGENT} third`),
    );

    keepsTheContract({
      fault: () => stop,
      place: () => ({ home }),
      isBroken: () => status() !== 'active',
      picture,
      unseeable: () => ({ place: { home, env: { RUNTIME: '/nonexistent' } } }),
    });

    test('a unit that somebody has since started and stopped stays stopped', async () => {
      const one = stopping();
      expect(await one.inject()).toBe('done');
      shell(`${AGENT}; systemctl stop agent`);
      expect([await one.restore(), status()]).toEqual(['done', 'inactive']);
    });
  });

  describe.each(Object.entries(REFUSED))('refuses with "%s"', (problem, cases) => {
    test.for(cases)('where %s', async ([, files, commands, unit]) => {
      given(files, commands);
      const before = picture();
      const one = stopping(unit);
      expect([await one.inject(), await one.restore()]).toEqual([expect.stringContaining(problem), 'done']);
      expect(picture()).toEqual(before);
    });
  });

  test.for(SOUND)('stops a unit and leaves all as it was where %s', async ([, files, commands, unit]) => {
    given(files, commands);
    const before = picture();
    const one = stopping(unit);
    expect([await one.inject(), await one.check(), await one.restore()]).toEqual(['done', 'present', 'done']);
    await expect.poll(picture, { timeout: 30_000 }).toEqual(before);
  });

  test.each([
    ['its file is moved away', 'mv agent.service away', 'mv away agent.service'],
    ['its condition lapses', `rm ${flag}`, `touch ${flag}`],
  ])('where %s under the fault, the restore fails, and works once that is mended', async (_, harm, mend) => {
    given({ agent: `ConditionPathExists=${flag}` }, AGENT);
    const one = stopping();
    expect(await one.inject()).toBe('done');
    shell(`${harm}; systemctl daemon-reload`);
    expect(await one.restore()).toContain('did not start');
    shell(`${mend}; systemctl daemon-reload`);
    expect([await one.restore(), status()]).toEqual(['done', 'active']);
  });

  test('a fault that release 0.2.0 left is restored from its note', async () => {
    given({}, AGENT);
    const one = stopping();
    shell(
      `echo since $(systemctl show -P ActiveEnterTimestampMonotonic agent) >${one.folder}/fault.note; systemctl stop agent`,
    );
    expect([await one.check(), await one.restore(), status()]).toEqual(['present', 'done', 'active']);
  });

  test('the unit that was stopped is started, though its alias now names another', async () => {
    symlinkSync('agent.service', join(units, 'alias.service'));
    given({ other: '' }, AGENT);
    const before = picture();
    const one = stopping('alias');
    expect(await one.inject()).toBe('done');
    shell('ln -sf other.service alias.service; systemctl daemon-reload');
    expect([await one.restore(), picture()]).toEqual(['done', before]);
  });
});
