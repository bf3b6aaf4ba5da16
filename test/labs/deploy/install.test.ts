import { execFile } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify, stripVTControlCharacters } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { renderClosing } from '../../../src/demo/demo-screens.js';
import { rootAt } from '../../../src/platform/root.js';
import { Installation } from '../../support/installation.js';
import { reservePort } from '../../support/ports.js';
import { untilNoProcessIn } from '../../support/processes.js';
import { has } from '../../support/programs.js';
import { ruleFor, startAlerting } from '../rules/alerting.js';

const dir = mkdtempSync(join(tmpdir(), 'smith-install-'));
const projects = { tarball: join(dir, 'from-tarball'), 'git URL': join(dir, 'from-git') };
const run = (cwd: string, program: string, ...args: string[]) => promisify(execFile)(program, args, { cwd });

const COMPILER = (['typescript', '@types/node'] as const).map((name) => `${name}@${manifest.devDependencies[name]}`);

/** Rejects, with the program's output, unless it exits 0. */
async function runIn(project: string, program: string, args: string[], settings = {}) {
  const { env } = await Installation.create({ root: project, env: settings });
  return promisify(execFile)(program, args, { cwd: project, env });
}

const smith = (project: string, args: string[], settings = {}) =>
  runIn(project, join(project, 'node_modules/.bin/smith'), args, settings);

async function install(project: string, source: string) {
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{}');
  await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source, ...COMPILER);
}

beforeAll(async () => {
  // Packing builds, so it is done in a copy: other tests are running this checkout's build.
  const copy = join(dir, 'checkout');
  cpSync('.', copy, { recursive: true, filter: (path) => !['.git', 'dist', 'node_modules'].includes(basename(path)) });
  const committer = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], [...committer, 'commit', '-qm', 'Smith']])
    await run(copy, 'git', ...args);
  await install(projects['git URL'], `git+${pathToFileURL(copy)}`);

  symlinkSync(resolve('node_modules'), join(copy, 'node_modules'));
  await run(copy, 'npm', 'pack', '--pack-destination', dir);
  rmSync(copy, { recursive: true });
  await install(
    projects.tarball,
    join(
      dir,
      readdirSync(dir).find((name) => name.endsWith('.tgz'))!,
    ),
  );
}, 900_000);

afterAll(() => rmSync(dir, { recursive: true }));

test("installed from its tarball, smith demo works, uses none of the user's settings, and leaves only its report", async () => {
  const project = projects.tarball;
  const scratch = mkdtempSync(join(dir, 'tmp-'));
  const nobody = `127.0.0.1:${await reservePort()}`;
  const { stdout, stderr } = await smith(project, ['demo', '--json'], {
    TMPDIR: scratch,
    TEMPORAL_ADDRESS: nobody,
    SLACK_BOT_TOKEN: 'xoxb-unused',
    SLACK_API_URL: `http://${nobody}/`,
  });

  const result = JSON.parse(stdout);
  expect(result, stderr).toMatchObject({
    outcome: 'as_expected',
    runs: [
      { target: 'demo-killed-node', verdict: 'PASS', restore_confirmed: true },
      { target: 'demo-drained-node', verdict: 'FAIL', restore_confirmed: true },
    ],
    finding: expect.stringMatching(/severity: high.*## What.*alert/s),
  });
  expect(stripVTControlCharacters(renderClosing(result))).toMatch(
    /Demo Complete.*demo-killed-node +PASS +PASS.*demo-drained-node +FAIL +FAIL/s,
  );
  expect(stderr).toContain('Recommended action');
  expect(readFileSync(join(project, 'smith-demo-report.html'), 'utf8')).toContain('demo-drained-node');
  await untilNoProcessIn(scratch);
  expect([readdirSync(scratch), readdirSync(rootAt(project).home)]).toEqual([[], []]);
});

/** A monitor of one marker file, which reports the node down and an alert for as long as the file exists. */
const MONITOR = `
if [ -e fault ]; then node=down alert='{"target":"marker","state":"firing","fired_at":'$(cat fault)'}'; fi
echo '{"generated_at":'$(date +%s)',"probes":{"node":{"status":"'\${node:-up}'"}},"alerts":['$alert']}'
`;

const REGISTRY = `
version: 1
targets:
  - id: marker
    system: proxy
    env: staging
    enabled: true
    owner: platform-team
    owner_signoff: true
    hypothesis: With the marker in place, the monitor turns and alerts.
    blast_radius: trivial
    inject: { name: mark, run: [sh, -c, 'date +%s > new && mv new fault'] }
    restore: { name: unmark, run: [rm, -f, fault] }
    snapshot_source: { type: command, run: [sh, monitor.sh] }
    probe: node
    service_probe: { type: command, run: [test, -e, monitor.sh] }
    alert_source: { type: snapshot }
    expects_failover: false
    detect_sla_seconds: 20
    alert_sla_seconds: 20
    max_duration_seconds: 60
    poll_interval_seconds: 1
    baseline_samples: 1
    business_hours_only: false
`;

/** Each line that must not compile shows that a type is a real one. */
const PROGRAM = `
import { openSmith, type RunRecord, SmithError } from 'smith';

const smith = await openSmith({ root: '.' });
const result = await smith.run('marker', { signal: AbortSignal.timeout(200_000), onProgress: (event) => event.type });
if (result.outcome) throw new Error(result.reason);
const record: RunRecord = result;
const verified: boolean = (await smith.verify()).ok;
// @ts-expect-error
record.verdict satisfies 'PASS' | 'FAIL';
// @ts-expect-error
record.alert.sources[0]?.elapsed_s satisfies string | undefined;
// @ts-expect-error
const code = await smith.due({ life: true }).catch((error: unknown) => error instanceof SmithError && error.exitCode);
await smith.close();
console.log(JSON.stringify({ record, verified, code }));
`;

test.each(Object.entries(projects))(
  'installed from its %s, smith run and a strict TypeScript program each run an experiment, on an embedded engine',
  async (_, project) => {
    await smith(project, ['init']);
    const root = rootAt(project);
    writeFileSync(join(root.home, 'monitor.sh'), MONITOR);
    writeFileSync(root.registry, REGISTRY);

    const { stdout, stderr } = await smith(project, ['run', 'marker', '--yes', '--json']);
    expect(JSON.parse(stdout), stderr).toMatchObject({ verdict: 'PASS', restore_confirmed: true });
    expect(existsSync(join(root.home, 'fault'))).toBe(false);

    writeFileSync(join(project, 'program.mts'), PROGRAM);
    const strict = [
      'program.mts',
      '--strict',
      '--skipLibCheck',
      'false',
      '--target',
      'es2022',
      '--lib',
      'es2022',
      '--types',
      'node',
    ];
    const compile = (...flags: string[]) =>
      run(project, 'node_modules/.bin/tsc', ...strict, ...flags).catch((error) => expect.fail(error.stdout));
    await compile('--module', 'esnext', '--moduleResolution', 'bundler', '--noEmit');
    await compile('--module', 'nodenext');
    const ran = await runIn(project, process.execPath, ['program.mjs']);
    expect(ran.stderr).toBe('');
    expect(JSON.parse(ran.stdout)).toMatchObject({
      record: { verdict: 'PASS', restore_confirmed: true },
      verified: true,
      code: 2,
    });
    expect(existsSync(join(root.home, 'fault'))).toBe(false);
  },
);

test('the shipped types export these names, and stand alone', () => {
  const types = readFileSync(join(projects.tarball, 'node_modules/smith', manifest.types), 'utf8');
  const names = [...types.matchAll(/^export (?:declare )?\w+ (\w+)/gm)].map(([, name]) => name);
  expect(names.sort().join(' ')).toBe(
    'AbortResult Coverage DryRunResult DueList Progress RunRecord RunResult ScanResult Smith SmithError Status Verification openSmith',
  );
  expect(types.replace(/\/\*\*.*\*\/|'.*?'/g, '')).not.toMatch(/\b(any|import)\b/);
});

test.skipIf(!has('prometheus', 'prometheus-alertmanager'))('from either install, npx runs a scan', async () => {
  const rules = [ruleFor('NodeDown', 'a'), { alert: 'Misspelt', expr: 'helthy == 0' }];
  const lab = await startAlerting({ nodes: ['a'], groups: [{ name: 'nodes', rules }] });
  onTestFinished(async () => void (await lab.stop()));
  await lab.ready();
  for (const project of Object.values(projects)) {
    const args = ['--no-install', 'smith', 'scan', '--prometheus', lab.prometheus, '--json'];
    const { code, stdout, stderr } = await runIn(project, 'npx', args).catch((error) => error);
    expect(code, stderr).toBe(3);
    const firing = JSON.parse(stdout).rules.map(({ name, firing }: Record<string, string>) => [name, firing]);
    expect(Object.fromEntries(firing)).toEqual({ NodeDown: 'possible', Misspelt: 'impossible' });
  }
});
