// Follows docs/guide.md from top to bottom, on the HAProxy lab. Only addresses, paths and the drill's code are replaced.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { startLab } from '../../../examples/haproxy/lab.js';
import { packagePath } from '../../../src/platform/own-folders.js';
import { rootAt } from '../../../src/platform/root.js';
import { Installation } from '../../support/installation.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { PROXY_PROGRAMS } from '../support/operator.js';

const GUIDE = readFileSync(packagePath('docs', 'guide.md'), 'utf8');

/** What differs from one run to the next. The SLAs and the counts of rules are not among it. */
const VARYING = [
  /(?<=after |within |gap |through )[\d.]+ s/g,
  /\d+(?= samples| denials| lines)/g,
  /[█·]+│ +[\d.]+ s +\+[\d.]+ s/g,
  /\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/g,
  /\d+\.\d+\.\d+/g,
];
const steady = (text: string) =>
  VARYING.reduce((left, pattern) => left.replace(pattern, '#'), text)
    .split('\n')
    .map((line) => line.replace(/ +/g, ' ').trim())
    .filter(Boolean);

/** The first line of `shown` that was not printed in its turn. A line that ends in … is cut short there. */
function missingLine(shown: string, printed: string) {
  const lines = steady(printed);
  return steady(shown).find((line) => {
    const at = lines.findIndex((each) => (line.endsWith('…') ? each.startsWith(line.slice(0, -1)) : each === line));
    lines.splice(0, at + 1);
    return at < 0;
  });
}

test('output is compared in full, but for what varies', () => {
  const shown = 'Verdict  PASS\nin time, after 1 s (SLA 20 s)';
  expect(missingLine(shown, 'Verdict PASS\nmore\nin time, after 7.5 s (SLA 20 s)')).toBeUndefined();
  expect(missingLine(shown, 'Verdict PASS\nin time, after 1 s (SLA 25 s)')).toContain('SLA 20 s');
  expect(missingLine(shown, 'in time, after 1 s (SLA 20 s)\nVerdict PASS')).toContain('in time');
});

test.skipIf(!has(...PROXY_PROGRAMS))("the guide's commands print what it shows", { timeout: 600_000 }, async () => {
  const scratch = mkdtempSync(join(tmpdir(), 'smith-guide-'));
  onTestFinished(() => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));
  const lab = await startLab();
  onTestFinished(() => lab.stop());
  const inLab = (name: string) => join(lab.root, 'lab', name);
  const temporal = await Installation.create();
  onTestFinished(() => temporal.close());
  const env: NodeJS.ProcessEnv = { ...temporal.env, SMITH_ROOT: undefined };

  const [control, zone, bin] = ['control', 'zone', 'bin'].map((name) => join(scratch, name));
  for (const folder of [control, zone, bin]) mkdirSync(folder);
  symlinkSync(packagePath('dist', 'smith.js'), join(bin, 'smith'));

  const replacements: Record<string, string> = {
    'http://prometheus:9090': lab.prometheusUrl,
    'http://alertmanager:9093': lab.alertmanagerUrl,
    'https://staging.example': lab.url(8080),
    '/run/': inLab('/'),
    'monitoring/': inLab('/'),
    'smith up': `smith up --port ${await reservePort()} --ui-port ${await reservePort()}`,
  };
  const blocks = [...GUIDE.matchAll(/^```(\w*)\n(.*?)^```/gms)];
  function next(language: string, about = '') {
    const [, found, text] = blocks.shift()!;
    expect([found, text]).toEqual([language, expect.stringContaining(about)]);
    return Object.entries(replacements).reduce((left, [from, to]) => left.replaceAll(from, to), text);
  }

  let variables = '';
  const shells = new Map<ChildProcess, Promise<unknown>>();
  async function interruptAll() {
    for (const shell of shells.keys())
      if (shell.exitCode === null && !shell.signalCode) process.kill(-shell.pid!, 'SIGINT');
    await Promise.all(shells.values());
  }
  onTestFinished(interruptAll);

  function start(about: string, host = control) {
    const shell = spawn('bash', ['-ec', variables + next('sh', about)], {
      cwd: host,
      env: { ...env, PATH: `${bin}:${env.PATH}`, XDG_STATE_HOME: `${host}-state` },
      stdio: ['ignore', 'pipe', 'pipe'],
      detached: true,
    });
    let output = '';
    for (const stream of [shell.stdout, shell.stderr])
      stream.setEncoding('utf8').on('data', (text) => (output += text));
    const closed = once(shell, 'close');
    shells.set(shell, closed);
    return {
      async says(words: string) {
        await until(`${about} to say "${words}"`, () => output.includes(words) || shell.exitCode !== null);
        expect(output).toContain(words);
        return output;
      },
      async ends(code = 0) {
        await closed;
        expect(shell.exitCode, output).toBe(code);
        return output;
      },
    };
  }
  const run = (about: string, code = 0) => start(about).ends(code);
  const shows = (output: string) => expect(missingLine(next('text'), output), output).toBeUndefined();

  /** Puts the block's keys in the entry of its id. Gives the entry before and after. */
  function edit() {
    const [keys] = parse(next('yaml'));
    const registry = parse(readFileSync(rootAt(control).registry, 'utf8'));
    const entry = registry.targets.find(({ id }) => id === keys.id);
    const before = { ...entry };
    Object.assign(entry, keys);
    writeFileSync(rootAt(control).registry, stringify(registry));
    return { before, keys };
  }
  const pull = (from: string, to: string, path = '') =>
    cpSync(join(rootAt(from).home, path), join(rootAt(to).home, path), {
      recursive: true,
      filter: (file) => !file.endsWith('.local'),
    });
  const untilHealthy = () => until('every node up, and no alert', () => lab.isHealthy());

  // Installing is tested in test/labs/deploy/install.test.ts.
  next('sh', 'npm install');
  variables += next('sh', 'export PROMETHEUS');
  shows(await run('smith scan', 3));

  shows(await run('--drills'));
  edit();
  const drill = start('smith run drill');
  shows(await drill.says('Waiting for approval'));
  await run('smith approve');
  const page = /This is a drill, and nothing is broken\. Code (\w+)/;
  replacements.WJFCRVBJ = await until('the page', () => page.exec(readFileSync(inLab('pages.jsonl'), 'utf8'))?.[1]);
  await run('smith ack');
  shows(await drill.ends());

  shows(await run('smith enroll web-b'));
  const { before, keys } = edit();
  expect(before).toEqual({ ...keys, enabled: false, owner_signoff: false });
  shows(await run('smith doctor'));
  shows(await run('smith run web-b'));
  shows(await run('smith coverage'));

  await run('must_deny');
  edit();
  shows(await run('smith run admin-auth', 4));
  writeFileSync(inLab('haproxy.cfg'), readFileSync(inLab('haproxy.cfg'), 'utf8').replace(/^ +server .* backup\n/m, ''));
  process.kill(Number(readFileSync(inLab('haproxy.pid'), 'utf8')), 'SIGUSR2');
  await until('the reload', async () => !(await (await fetch(`${lab.url(8404)}/metrics`)).text()).includes('"bypass"'));
  await untilHealthy();
  shows(await run('smith quarantine'));

  edit();
  await start('smith up').says('ready');
  shows(await run('smith schedule sync'));
  await run('smith run --due');
  shows(await run('--rules', 3));
  await interruptAll();

  await temporal.startServer();
  replacements['temporal.example:7233'] = temporal.address;
  variables += next('sh', 'export TEMPORAL_ADDRESS');
  pull(control, zone);
  await run('smith zone init control');
  await start('smith zone init dmz', zone).ends();
  edit();
  pull(zone, control, 'zones');
  pull(control, zone);
  await Promise.all([start('smith worker').says('ready'), start('smith worker --zone', zone).says('ready')]);
  await untilHealthy();
  shows(await run('smith zone list'));

  shows(await run('smith report'));
  expect(readFileSync(join(control, 'controls.csv'), 'utf8')).toMatch(/^PCI DSS 10\.7\.2,.*admin-auth.*proven/im);
  expect(blocks).toEqual([]);
});
