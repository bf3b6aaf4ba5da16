// These tests run the systemd and docker faults against stand-in programs, which keep their state in files and answer
// as the manuals of systemctl and docker say.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { hasNamespaces } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { keepsTheContract } from './contract.js';
import { scratchHome, sh, standIn, trial } from './trial.js';

const home = scratchHome();
const set = (files: Record<string, string>) =>
  Object.entries(files).forEach(([name, text]) => writeFileSync(join(home, name), text));
const status = () => readFileSync(join(home, 'status'), 'utf8').trim();
const byHand = (...lines: string[]) => lines.forEach((line) => sh(['sh', '-c', `${home}/bin/${line}`]));
const noDaemon = () => ({ place: { home, env: { NO_DAEMON: 'yes' } } });
const START = `cd ${home}; [ -z "$NO_DAEMON" ] || { echo 'Cannot connect' >&2; exit 1; }; for last; do :; done`;

standIn(
  home,
  'systemctl',
  `${START}
  [ "$1" != --no-ask-password ] || shift
  case $1/$last in
    show/agent) printf '%s\\n' Id=agent.service LoadState=loaded "ActiveState=$(cat status)" "ActiveEnterTimestampMonotonic=$(cat since)" "$(cat more)" ;;
    show/*) printf '%s\\n' LoadState=not-found ActiveState=inactive ;;
    is-active/*) [ "$last" = running.service ] || exit 3 ;;
    stop/agent) echo inactive >status ;;
    start/agent) grep -qx active status || { echo active >status; date +%s%N >since; } ;;
    *) exit 5 ;;
  esac`,
);

standIn(
  home,
  'docker',
  `${START}
  [ "$last" = proxy-b ] || [ "$last" = "$(cat id)" ] || { echo "Error response from daemon: No such container: $last" >&2; exit 1; }
  case $1/$(cat status) in
    inspect/*) echo "$5" | sed "s/{{.Id}}/$(cat id)/; s/{{.State.Status}}/$(cat status)/; s/{{.State.StartedAt}}/$(cat since)/; s/{{.HostConfig.AutoRemove}}/$(cat more)/"
      [ ! -e pausing ] || { rm pausing; echo paused >status; } ;;
    pause/running) if [ -e slow ]; then mv slow pausing; sleep 60; fi; echo paused >status ;;
    unpause/paused) echo running >status ;;
    stop/*) if [ -e slow ]; then mv slow stopping; sleep 60; fi; rm -f stopping; echo exited >status ;;
    start/exited) echo running >status; date +%s%N >since ;;
    start/running) ;;
    *) exit 1 ;;
  esac`,
);

describe.skipIf(!hasNamespaces())('the systemd fault, on a stand-in', () => {
  const stop = { type: 'systemd', unit: 'agent' };
  beforeEach(() => set({ status: 'active', since: '1', more: 'RequiredBy=stopped.service' }));

  keepsTheContract({
    fault: () => stop,
    place: () => ({ home }),
    isBroken: () => status() !== 'active',
    unseeable: noDaemon,
  });

  test.each([
    ['agent', 'Transient=yes', 'could not be undone'],
    ['agent', 'CanStart=no', 'could not be undone'],
    ['agent', 'BoundBy=stopped.service running.service', 'would stop with this one'],
    ['agnet', '', 'no such unit'],
  ])('%s with %j is refused', async (unit, more, problem) => {
    set({ more });
    expect([await trial({ ...stop, unit }, { home }).inject(), status()]).toEqual([
      expect.stringContaining(problem),
      'active',
    ]);
  });

  test('a unit that somebody has since started and stopped stays stopped', async () => {
    const one = trial(stop, { home });
    expect(await one.inject()).toBe('done');
    byHand('systemctl start agent', 'systemctl stop agent');
    expect([await one.restore(), status()]).toEqual(['done', 'inactive']);
  });

  test('a unit whose times systemd has forgotten is started', async () => {
    const one = trial(stop, { home });
    expect(await one.inject()).toBe('done');
    set({ since: '0' });
    expect([await one.restore(), status()]).toEqual(['done', 'active']);
  });
});

describe.skipIf(process.platform !== 'linux')('the docker fault, on a stand-in', () => {
  const pause = { type: 'docker', container: 'proxy-b', mode: 'pause' };
  const stop = { ...pause, mode: 'stop' };
  beforeEach(() => set({ status: 'running', since: '1', id: 'c0ffee', more: 'false' }));

  describe.each([pause, stop])('in mode $mode', (fault) =>
    keepsTheContract({
      fault: () => fault,
      place: () => ({ home }),
      isBroken: () => status() !== 'running',
      unseeable: noDaemon,
    }),
  );

  test('a container that a stop would delete may only be paused', async () => {
    set({ more: 'true' });
    expect(await trial(stop, { home }).examine()).toContain('--rm');
    expect(await trial(pause, { home }).examine()).toBe('done');
  });

  test.each([
    ['stopped a paused container', pause, () => byHand('docker stop proxy-b')],
    ['started and stopped it', stop, () => byHand('docker start proxy-b', 'docker stop proxy-b')],
    ['gave its name to another', stop, () => set({ id: 'decade' })],
  ])('where somebody %s, restore starts nothing', async (_, fault, meddle) => {
    const one = trial(fault, { home });
    expect(await one.inject()).toBe('done');
    meddle();
    expect([await one.restore(), status()]).toEqual(['done', 'exited']);
  });

  test('a stop that is still under way is not absent, and restore sees it through before it starts the container', async () => {
    set({ slow: '' });
    const one = trial(stop, { home });
    const inject = one.startInject();
    await until('the stop to begin', () => existsSync(join(home, 'stopping')));
    expect(await one.check()).toBe('unknown');
    inject.stop();
    expect([await one.restore(), status(), existsSync(join(home, 'stopping'))]).toEqual(['done', 'running', false]);
  });

  test('a pause that lands just after restore has looked is undone too', async () => {
    set({ slow: '' });
    const one = trial(pause, { home });
    const inject = one.startInject();
    await until('the pause to begin', () => existsSync(join(home, 'pausing')));
    inject.stop();
    expect([await one.restore(), status()]).toEqual(['done', 'running']);
  });

  test('the timer tries again until the restore works', async () => {
    const one = trial(pause, { home });
    expect(await one.inject(1)).toBe('done');
    const docker = readFileSync(join(home, 'bin/docker'));
    standIn(home, 'docker', `touch ${home}/asked; exit 1`);
    await until('the first attempt', () => existsSync(join(home, 'asked')));
    writeFileSync(join(home, 'bin/docker'), docker);
    await one.untilNothingRuns();
    expect(status()).toBe('running');
  });
});
