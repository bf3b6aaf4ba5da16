// These tests run the docker fault against a stand-in program, which keeps its state in files and answers as the manual
// of docker says.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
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
  'docker',
  `${START}
  context=\${DOCKER_CONTEXT:-$(cat context)}
  case $1/$last in
    context/*Name*) echo "$context"; exit ;;
    context/*) echo "unix:///$context.sock"; exit ;;
    info/*) cat daemon; exit ;;
    ps/*) echo "$(cat id) 51deca"; exit ;;
    inspect/51deca) echo bridge private; cat sidecar; exit ;;
  esac
  [ "$context" = default ] && [ -s id ] && { [ "$last" = proxy-b ] || [ "$last" = "$(cat id)" ]; } ||
    { echo "Error response from daemon: No such container: $last" >&2; exit 1; }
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

describe.skipIf(process.platform !== 'linux')('the docker fault, on a stand-in', () => {
  const pause = { type: 'docker', container: 'proxy-b', mode: 'pause' };
  const stop = { ...pause, mode: 'stop' };
  const usual = { id: 'c0ffee', more: 'false', context: 'default', daemon: 'first', sidecar: 'bridge private' };
  beforeEach(() => set({ status: 'running', since: '1', ...usual }));

  describe.each([pause, stop])('in mode $mode', (fault) =>
    keepsTheContract({
      fault: () => fault,
      place: () => ({ home }),
      isBroken: () => status() !== 'running',
      picture: () => ['status', ...Object.keys(usual)].map((name) => readFileSync(join(home, name), 'utf8').trim()),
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

  test.each([
    ['container:c0ffee private', 'Other containers share'],
    ['bridge container:proxy-b', 'Other containers share'],
    ['container:decade private', 'done'],
  ])('a stop beside a container that has joined "%s": %s', async (sidecar, answer) => {
    set({ sidecar });
    expect([await trial(stop, { home }).examine(), await trial(pause, { home }).examine()]).toEqual([
      expect.stringContaining(answer),
      'done',
    ]);
  });

  test('check and restore go to the daemon that has the fault, whatever context is in use by then', async () => {
    const one = trial(pause, { home });
    expect(await one.inject()).toBe('done');
    set({ context: 'other' });
    expect([await one.check(), await one.restore(), status()]).toEqual(['present', 'done', 'running']);
  });

  test.each([
    [{ id: '' }, 'has been removed'],
    [{ id: 'decade', daemon: 'second' }, 'another daemon'],
  ])('a container that is not found, with %j, is not restored, and a later restore works', async (change, problem) => {
    const one = trial(pause, { home });
    expect(await one.inject()).toBe('done');
    set(change);
    expect([await one.check(), await one.restore()]).toEqual(['unknown', expect.stringContaining(problem)]);
    set(usual);
    expect([await one.restore(), status()]).toEqual(['done', 'running']);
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
