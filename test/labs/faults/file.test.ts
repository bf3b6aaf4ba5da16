import { spawn } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { has, hasNamespaces } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { keepsTheContract } from './contract.js';
import { startManager } from './manager.js';
import { commandOf, scratchHome, sh, standIn, trial } from './trial.js';

const home = scratchHome();
const [GOOD, BAD] = ['the good words\n', 'the bad words\0\r\n\n'];
const fault = { type: 'file', path: 'etc/app.conf', with: 'bad.conf', reload: { pid_file: 'app.pid' } };
const plain = { ...fault, reload: undefined };
const here = (script: string) => sh(['sh', '-ec', `cd ${home}; ${script}`]);
const read = (name: string) => readFileSync(join(home, name), 'utf8');
const picture = () => here("ls -AR etc; stat -c '%n %i %h %u:%g %a %y' etc/*; cat etc/app.conf");

describe.skipIf(!hasNamespaces() || !has('setpriv'))('the file fault', () => {
  const place = () => ({ home });

  /** A server that copies its configuration to `loaded` at its start and on SIGHUP. */
  async function startApp() {
    const script = `const load = () => { try { fs.copyFileSync('etc/app.conf', 'next'); fs.renameSync('next', 'loaded') } catch {} };
      process.on('SIGHUP', load); load(); fs.writeFileSync('app.pid', String(process.pid)); setTimeout(() => {}, 600_000)`;
    const app = spawn(process.execPath, ['-e', script], { cwd: home });
    onTestFinished(() => void app.kill('SIGKILL'));
    await until('the server', () => read('app.pid') === `${app.pid}`);
    return app;
  }
  let app: Awaited<ReturnType<typeof startApp>>;
  const untilLoaded = (content: string) => until('the reload', () => read('loaded') === content);

  beforeEach(async () => {
    here('rm -rf etc; mkdir etc');
    writeFileSync(join(home, 'etc/app.conf'), GOOD);
    writeFileSync(join(home, 'bad.conf'), BAD);
    here('chown 33:4 etc/app.conf; chmod 640 etc/app.conf; touch -d 2020-02-02 etc/app.conf');
    app = await startApp();
  });

  keepsTheContract({
    fault: () => fault,
    place,
    isBroken: () => read('etc/app.conf') === BAD,
    picture: () => picture() + read('loaded'),
    unseeable: () => ({ fault: { path: 'etc/missing.conf' } }),
  });

  test('it follows a link, keeps owner and mode, shows no content, and no longer needs `with`', async () => {
    here('ln -s app.conf etc/link');
    const [before, one] = [picture(), trial({ ...fault, path: 'etc/link' }, place())];
    expect(await one.startInject().ended).toEqual({ code: 0, output: expect.not.stringContaining('words') });
    expect(here('stat -c "%u:%g %a" etc/app.conf; readlink etc/link')).toBe('33:4 640\napp.conf\n');
    expect(here(`cat ${one.folder}/*`) + one.processes().map(commandOf).join()).not.toMatch(/words|d29yZHM/);
    await untilLoaded(BAD);
    rmSync(join(home, 'bad.conf'));
    expect([await one.check(), await one.restore(), picture()]).toEqual(['present', 'done', before]);
    await untilLoaded(GOOD);
  });

  test.each([
    ['replaces', 'echo theirs >etc/new; mv etc/new etc/app.conf', 'theirs\n'],
    ['edits', 'echo theirs >>etc/app.conf', `${BAD}theirs\n`],
    ['removes', 'rm etc/app.conf', ''],
  ])('if somebody %s the file, that stays, and the original is kept', async (_, script, content) => {
    const one = trial(fault, place());
    expect(await one.inject()).toBe('done');
    here(script);
    expect([await one.check(), await one.restore(), await one.check()]).toEqual(['absent', 'done', 'absent']);
    expect([here('cat etc/app.conf || :'), here('cat etc/.smith-fault-*/original')]).toEqual([content, GOOD]);
    expect(readFileSync(join(one.folder, 'fault-remarks'), 'utf8')).toContain('file_was_changed');
  });

  test('if a deployment puts the old content back, nothing is left over', async () => {
    const one = trial(fault, place());
    expect(await one.inject()).toBe('done');
    writeFileSync(join(home, 'etc/app.conf'), GOOD);
    expect([await one.restore(), here('ls -A etc')]).toEqual(['done', 'app.conf\n']);
  });

  test('a restore that has lost the original fails', async () => {
    const one = trial(fault, place());
    expect(await one.inject()).toBe('done');
    here('rm -r etc/.smith-fault-*');
    expect([await one.restore(), await one.check()]).toEqual([expect.stringContaining('by hand'), 'present']);
  });

  test.each(['ln', 'mv'])('an inject that is killed at its %s leaves the file as it was', async (program) => {
    standIn(
      home,
      program,
      `case $* in *original | *app.conf) touch ${home}/reached; sleep 600 ;; esac; exec /bin/${program} "$@"`,
    );
    const [before, one] = [picture(), trial(fault, place())];
    const inject = one.startInject();
    await until('that step', () => existsSync(join(home, 'reached')));
    inject.stop();
    here(`rm reached bin/${program}`);
    expect([read('etc/app.conf'), await one.restore(), picture()]).toEqual([GOOD, 'done', before]);
  });

  test('a server that was restarted under the fault reloads too, and one that has ended need not', async () => {
    const [first, second] = [trial(fault, place()), trial(fault, place())];
    expect(await first.inject()).toBe('done');
    app.kill('SIGKILL');
    const next = await startApp();
    expect([read('loaded'), await first.restore()]).toEqual([BAD, 'done']);
    await untilLoaded(GOOD);
    expect(await second.inject()).toBe('done');
    next.kill('SIGKILL');
    expect([await second.restore(), read('etc/app.conf')]).toEqual(['done', GOOD]);
  });

  const bound = ['unshare', '-m', 'sh', '-ec', 'mount -n --bind etc/app.conf etc/app.conf; exec "$@"', 'sh'];
  const nobody = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];
  test.each<[string, string, object, string[]?]>([
    ['hard links', 'ln etc/app.conf etc/twin', {}],
    ['mounted by itself', ':', {}, bound],
    ['not a plain one', ':', { path: 'etc' }],
    ['no such file', 'ln -s nowhere etc/link', { path: 'etc/link' }],
    ['under with cannot be read', 'rm bad.conf', {}],
    ['over 64 kB', 'head -c 65537 /dev/zero >bad.conf', {}],
    ['secrets manager', 'mkdir etc/vault.d; touch etc/vault.d/a; ln -s vault.d/a etc/link', { path: 'etc/link' }],
    [
      'belongs to Smith',
      'mkdir -p etc/review-resilience/smith; touch etc/review-resilience/smith/a',
      { path: 'etc/review-resilience/smith/a' },
    ],
    ['locked out', 'mkdir etc/.ssh; touch etc/.ssh/authorized_keys', { path: 'etc/.ssh/authorized_keys' }],
    ['does not handle that signal', ':', { reload: { pid_file: 'app.pid', signal: 'usr2' } }],
    ['with its owner kept', 'chmod 755 .; chmod 777 etc etc/app.conf', { reload: undefined }, nobody],
  ])('it refuses beforehand: %s', async (reason, script, keys, prefix) => {
    here(script);
    const before = picture();
    expect(await trial({ ...fault, ...keys }, { home, prefix }).inject()).toContain(reason);
    expect(picture()).toBe(before);
  });

  test.each([0, 65_536])('%i bytes are carried whole', async (size) => {
    here(`head -c ${size} /dev/urandom >bad.conf`);
    const one = trial(plain, place());
    expect([await one.inject(), here('cmp bad.conf etc/app.conf'), await one.restore()]).toEqual(['done', '', 'done']);
  });

  describe.skipIf(!has('systemctl', 'nsenter'))('with a unit to reload', () => {
    const byUnit = { ...fault, reload: { unit: 'app.service' } };

    beforeAll(async () => {
      const stop = await startManager(home);
      const reload = `/bin/sh -c 'grep -q good etc/app.conf && test ! -e jammed && touch reloaded'`;
      const service = `WorkingDirectory=${home}\nExecStart=/bin/sleep 600\nExecReload=${reload}`;
      writeFileSync(join(home, 'units/app.service'), `[Unit]\nDefaultDependencies=no\n[Service]\n${service}\n`);
      here('bin/systemctl start app.service');
      return stop;
    });

    test('a reload may fail under the fault, but a restore is not done until one works', async () => {
      const one = trial(byUnit, place());
      expect([await one.inject(), await one.check()]).toEqual(['done', 'present']);
      expect(readFileSync(join(one.folder, 'fault-remarks'), 'utf8')).toContain('reload_failed');
      here('touch jammed');
      expect([await one.restore(), await one.check()]).toEqual([expect.stringContaining('reload failed'), 'unknown']);
      here('rm jammed');
      expect([await one.restore(), await one.check(), read('reloaded')]).toEqual(['done', 'absent', '']);
    });

    test('a unit that does not run is refused', async () => {
      expect(await trial({ ...fault, reload: { unit: 'other.service' } }, place()).examine()).toContain('does not run');
    });
  });
});
