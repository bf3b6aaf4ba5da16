import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { validateRoot } from '../../src/doctor/validation.js';
import { packagePath } from '../../src/platform/own-folders.js';
import { registryJsonSchema, scaffold } from '../../src/registry/scaffold.js';
import { DEFAULT_SETTINGS, loadSettings } from '../../src/registry/settings.js';
import { entrySchema } from '../../src/registry/target-schema.js';
import { has } from '../support/programs.js';
import { registryOf, rootWith } from './files.js';

describe('init', () => {
  it('makes an empty root whose examples are valid once uncommented', () => {
    const root = rootWith();
    scaffold(root);
    expect(validateRoot(root)).toEqual({ targets: 0, windows: 0, problems: [], warnings: [] });
    for (const path of [root.registry, root.blackout]) {
      writeFileSync(path, readFileSync(path, 'utf8').replace(/^\s*#(?= {2}| - )/gm, ''));
    }
    expect(validateRoot(root)).toEqual({ targets: 1, windows: 2, problems: [], warnings: [] });
  });

  it('never overwrites a file', () => {
    const root = rootWith({ 'registry.yaml': 'mine' });
    expect(scaffold(root).kept).toEqual(['review-resilience/smith/registry.yaml']);
    expect(scaffold(root).created).toEqual([]);
    expect(readFileSync(root.registry, 'utf8')).toBe('mine');
  });

  it.skipIf(!has('git'))('has git ignore the private files, and not the evidence', () => {
    const root = rootWith();
    scaffold(root);
    const git = (...args: string[]) => execFileSync('git', args, { cwd: root.dir, encoding: 'utf8' });
    git('init', '--quiet');
    const secret = [join(root.local, 'engine.db'), root.inflight];
    expect(
      git('check-ignore', ...secret, root.audit, root.killSwitch)
        .trim()
        .split('\n'),
    ).toEqual(secret);
  });
});

it('describes every key of a target, to editors and in the manual', () => {
  const { definitions } = registryJsonSchema();
  const manual = readFileSync(packagePath('docs/keys.md'), 'utf8');
  for (const key of Object.keys(entrySchema.shape)) {
    expect(definitions).toHaveProperty([key, 'description']);
    expect(manual).toContain(`\`${key}\``);
  }
  expect(definitions).toMatchObject({
    blast_radius: { enum: ['trivial', 'low', 'medium', 'high'] },
    inject: { required: ['name', 'run'], properties: { run: { type: 'array' } } },
  });
});

it('validate gives every problem of every file, in order', () => {
  const root = rootWith({
    'registry.yaml': registryOf({ enabled: 'yes', system: 'Vault' }, { id: 'proxy-b', env: 'test', owner: '' }),
    'blackout.yaml': 'windows:\n  - start: 2027-01-05\n    end: 2027-01-06\n    targets: [proxy-b, proxi-a]\n',
    'config.yaml': 'slack:\n  channel: #alerts\n',
    'blackouts.yaml': '',
  });
  expect(validateRoot(root).problems.map(({ file, line, key }) => [basename(file), line, key])).toEqual([
    ['registry.yaml', 3, 'targets[0].system'],
    ['registry.yaml', 5, 'targets[0].enabled'],
    ['registry.yaml', 22, 'targets[1].env'],
    ['registry.yaml', 24, 'targets[1].owner'],
    ['blackout.yaml', 4, 'windows[0].targets[1]'],
    ['config.yaml', 2, 'slack.channel'],
    ['blackouts.yaml', null, ''],
  ]);
});

describe('config.yaml', () => {
  const settingsOf = (text: string) => loadSettings(rootWith({ 'config.yaml': text }));

  it('changes only what it names', () => {
    expect(
      settingsOf('ui_url: https://ui.example/\nslack: {ca_file: ca.pem}\nreplication: {idle_seconds: 2m}'),
    ).toEqual({
      problems: [],
      settings: {
        ...DEFAULT_SETTINGS,
        ui_url: 'https://ui.example',
        slack: { channel: '#security-team', ca_file: 'ca.pem' },
        linear: {},
        coverage: { ignore: [] },
        replication: { ...DEFAULT_SETTINGS.replication, idle_seconds: 120 },
      },
    });
  });

  it.each(['replication: {scope_cap: -1}', 'slak: {}', 'ui_url: https://a:b@ui.example', 'linear: {key_file: k}'])(
    'falls back to the defaults for %s, and says so',
    (text) => {
      expect(settingsOf(text)).toEqual({
        settings: DEFAULT_SETTINGS,
        problems: [expect.objectContaining({ line: 1 })],
      });
    },
  );
});
