import { symlinkSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { MAX_BYTES } from '../../src/platform/decode.js';
import { definitionHash } from '../../src/registry/definition.js';
import { loadRegistry } from '../../src/registry/registry.js';
import { cardOf } from '../../src/shared/target.js';
import { entry, read, registryOf, rootWith, targetWith, type Typed } from './files.js';

const CLEAN = registryOf({});
const utf16 = (text: string) => Buffer.from(text, 'utf16le');

describe('a valid registry', () => {
  it.each(['', '# nothing yet\n', '---\n', 'version: 1\ntargets:\n', 'targets: []'])('is empty for %j', (text) => {
    expect(read(text)).toEqual({ targets: [], broken: [], problems: [], notices: [] });
  });

  it('has every default filled in', () => {
    expect(targetWith()).toMatchObject({
      baseline_samples: 3,
      poll_interval_seconds: 10,
      service_poll_interval_seconds: 1,
      abort_threshold: 'degraded',
      failover_tolerance_seconds: 0,
      late_grace_seconds: 30,
      min_hold_seconds: 0,
      restore_timeout_seconds: 300,
      failsafe_seconds: 10,
      host_independent: false,
      max_sample_age_seconds: 120,
      cooldown_seconds: 0,
      business_hours_only: true,
      timezone: 'America/New_York',
      business_hours: { days: ['mon', 'tue', 'wed', 'thu', 'fri'], start: '09:00', end: '17:00' },
      approval_timeout_seconds: 3600,
      project: 'proxy',
      network_path: false,
      retest_days: 90,
      inject: { name: 'stop', run: ['./node.sh', 'stop'], env: [] },
      alert_source: [{ type: 'snapshot' }],
    });
  });

  it.each<[Typed, object]>([
    [
      { detect_sla_seconds: '"45"', alert_sla_seconds: '90s' },
      { detect_sla_seconds: 45, alert_sla_seconds: 90 },
    ],
    [
      { max_duration_seconds: '1h 30m', min_hold_seconds: '1.50' },
      { max_duration_seconds: 5400, min_hold_seconds: 1.5 },
    ],
    [{ poll_interval_seconds: '100ms' }, { poll_interval_seconds: 0.1, service_poll_interval_seconds: 0.1 }],
    [
      { blast_radius: 'HIGH', expects_failover: 'No' },
      { blast_radius: 'high', expects_failover: false },
    ],
    [
      { enabled: 'True', owner_signoff: 'TRUE' },
      { enabled: true, owner_signoff: true },
    ],
    [
      { system: 'Mesh', retest_days: '30d' },
      { network_path: true, retest_days: 30 },
    ],
    [{ alert_source: '[{type: Slack, channel: C0SECURITY}]' }, { cooldown_seconds: 360 }],
    [{ timezone: 'europe/berlin', schedule: '{cron: 0 10 * * TUE}' }, { schedule: { timezone: 'Europe/Berlin' } }],
    [
      { timezone: 'Asia/Kolkata', approvers: 'ana' },
      { timezone: 'Asia/Kolkata', approvers: ['ana'] },
    ],
    [
      { business_hours: '{days: Sat-Mon, start: 8:00, end: 5:30 PM}' },
      { business_hours: { days: ['mon', 'sat', 'sun'], start: '08:00', end: '17:30' } },
    ],
    [
      { inject: '{name: 1.10, run: [x, 007, 1.10, 0x1F, 1e3, True, no, 5, -0, 12345678901234567890, ""]}' },
      { inject: { name: '1.10', run: 'x 007 1.10 0x1F 1e3 True no 5 -0 12345678901234567890 '.split(' ') } },
    ],
  ])('reads %j as it was meant', (typed, expected) => {
    expect(targetWith(typed)).toMatchObject(expected);
  });

  it.each([
    ['a byte-order mark', `\ufeff${CLEAN}`],
    ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
    ['CR', CLEAN.replaceAll('\n', '\r')],
    ['UTF-16LE with a mark', utf16(`\ufeff${CLEAN}`)],
    ['UTF-16BE with a mark', utf16(`\ufeff${CLEAN}`).swap16()],
    ['document markers', `---\n${CLEAN}...\n---\n`],
    ['no-break spaces from a web page', CLEAN.replace(/^[ -]+\w+: /gm, (start) => start.replaceAll(' ', '\u00a0'))],
  ])('reads the same when saved with %s', (_, content) => {
    expect(read(content).targets).toEqual([targetWith()]);
  });

  it('takes a key from the entry, then a merged anchor, then the defaults', () => {
    const { targets } = read(
      'x-shared: &shared { owner: anchored, project: anchored }\n' +
        'defaults: { project: default, retest_days: 7, approvers: [ana], business_hours: { days: [tue] } }\n' +
        registryOf({ '<<': '*shared', approvers: 'null', business_hours: '{ end: "12:00" }' }),
    );
    expect(targets).toMatchObject([
      { owner: 'platform', project: 'anchored', retest_days: 7, business_hours: { days: ['tue'], end: '12:00' } },
    ]);
    expect(targets[0]).not.toHaveProperty('approvers');
  });

  it('lets a thousand targets share one anchor', () => {
    const copies = Array.from({ length: 999 }, (_, index) => `  - { <<: *first, id: copy-${index} }\n`);
    expect(read(`targets:\n${entry().replace('- ', '- &first\n    ')}${copies.join('')}`).targets).toHaveLength(1000);
  });

  it('is parsed again only when its bytes change', () => {
    const root = rootWith({ 'registry.yaml': CLEAN });
    expect(loadRegistry(root)).toBe(loadRegistry(root));
    writeFileSync(root.registry, CLEAN.replace('proxy-a', 'proxy-b'));
    expect(loadRegistry(root).targets[0]?.id).toBe('proxy-b');
  });
});

describe.each(['enabled', 'owner_signoff'])('%s', (key) => {
  it.each(['"true"', 'yes', 'on', '1', 'tRue', '!!str true', '[true]'])('is false for %s, and says why', (typed) => {
    const { targets, notices } = read(`%YAML 1.1\n---\n${registryOf({ [key]: typed })}`);
    expect(targets).toMatchObject([{ [key]: false }]);
    expect(notices).toMatchObject([{ id: 'proxy-a', problem: { message: expect.stringContaining('boolean true') } }]);
  });

  it.each([undefined, 'false'])('is plainly false for %s', (typed) => {
    expect(read(registryOf({ [key]: typed }))).toMatchObject({ targets: [{ [key]: false }], notices: [] });
  });

  it('cannot come from the defaults', () => {
    const registry = read(`defaults: { ${key}: true }\n${registryOf({ [key]: undefined })}`);
    expect(registry).toMatchObject({ targets: [], problems: [{ key: `defaults.${key}` }] });
  });
});

describe('a bad entry', () => {
  it.each<[Typed, key: string, line: number, says: string]>([
    [{ must_denny: '{}' }, 'must_denny', 20, 'Did you mean must_deny?'],
    [{ owner: undefined, Owner: 'x' }, 'Owner', 19, 'Did you mean owner?'],
    [{ inject: '{name: a, run: [b], timeout: 3}' }, 'inject.timeout', 10, 'Did you mean timeout_seconds?'],
    [{ owner: undefined }, 'owner', 2, 'missing'],
    [{ owner: 'a\n    owner: b' }, 'owner', 7, 'duplicate key'],
    [{ owner: '' }, 'owner', 6, 'no value'],
    [{ owner: '*nobody' }, 'owner', 6, 'no anchor'],
    [{ owner: '!env OWNER' }, 'owner', 6, 'tag'],
    [{ must_deny: '' }, 'must_deny', 20, 'no value'],
    [{ approvers: '[]' }, 'approvers', 20, 'at least one'],
    [{ inject: '{name: a, run: ./node.sh stop}' }, 'inject.run', 10, 'a list of a program'],
    [{ probe: '{type: tcp, host: localhost, port: 80}' }, 'probe.type', 13, 'monitoring'],
    [{ alert_source: '{type: snapshots}' }, 'alert_source[0].type', 15, 'one of snapshot'],
    [{ snapshot_source: undefined }, 'snapshot_source', 2, 'would read it'],
    [{ detect_sla_seconds: '1,5' }, 'detect_sla_seconds', 17, 'a duration'],
    [{ detect_sla_seconds: '.inf' }, 'detect_sla_seconds', 17, 'a duration'],
    [{ max_duration_seconds: '60' }, 'max_duration_seconds', 19, 'exceed alert_sla_seconds'],
    [{ min_hold_seconds: '2m' }, 'max_duration_seconds', 19, 'exceed min_hold_seconds'],
    [{ max_duration_seconds: '25h' }, 'max_duration_seconds', 19, '86400'],
    [{ failsafe_seconds: '1' }, 'failsafe_seconds', 20, 'from 2'],
    [{ timezone: 'BST' }, 'timezone', 20, 'IANA'],
    [{ timezone: 'Europe/Berlim' }, 'timezone', 20, 'IANA'],
    [{ business_hours: '{start: "17:00"}' }, 'business_hours', 20, 'all day or never'],
    [{ schedule: '{cron: "0 25 * * *"}' }, 'schedule.cron', 20, 'cron'],
    [{ schedule: '{cron: "0 10 31 2,4 *"}' }, 'schedule.cron', 20, 'comes due'],
    [{ schedule: '{cron: "0 10 L * *"}' }, 'schedule.cron', 20, 'without L'],
    [{ env: 'production' }, 'staging_twin', 2, 'A prod target needs'],
    [{ env: 'prod', staging_twin: 'proxy-a' }, 'staging_twin', 20, 'names a prod target'],
    [{ env: 'prod', staging_twin: 'soudn' }, 'staging_twin', 20, 'Did you mean sound?'],
  ])('%j blocks only itself, with its key, line and fix', (typed, key, line, says) => {
    const { targets, broken } = read(registryOf(typed, { id: 'sound' }));
    expect(targets.map(({ id }) => id)).toEqual(['sound']);
    expect(broken).toMatchObject([{ id: 'proxy-a', problems: [{ key: `targets[0].${key}`, line }] }]);
    expect(broken[0]!.problems.map(({ message, fix }) => `${message} ${fix}`)[0]).toContain(says);
  });

  it('blocks every entry that shares its id', () => {
    const { targets, broken } = read(registryOf({}, { owner: undefined }, {}, { id: 'sound' }));
    expect([targets.map(({ id }) => id), broken.map(({ id }) => id)]).toEqual([['sound'], Array(3).fill('proxy-a')]);
  });

  it('blocks an entry that borrows its duplicate key through an anchor', () => {
    const text = registryOf({ inject: '&act {name: a, run: [b], run: [c]}' }, { id: 'borrower', inject: '*act' });
    expect(read(text).broken.map(({ id }) => id)).toEqual(['proxy-a', 'borrower']);
  });

  it('is never quoted', () => {
    const marker = 'https://s3cr3t.example/x';
    const keys = ['env', 'inject', 'timezone', 'must_deny', 'detect_sla_seconds', 'staging_twin', 'id', marker];
    const values = [marker, `{${marker}: 1}`, `{type: ${marker}}`, `"${marker}`, `*${marker}`, `!${marker} a`];
    for (const typed of keys.flatMap((key) => values.map((value) => ({ [key]: value })))) {
      const registry = read(registryOf(typed));
      expect(registry.targets).toEqual([]);
      expect(JSON.stringify(registry)).not.toContain('s3cr3t');
    }
  });
});

describe('a bad file', () => {
  const level = (n: number) => `x-${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]\n`;

  it.each<[string, string | Buffer, string]>([
    ['tabs', CLEAN.replace('    owner:', '\towner:'), 'not tabs'],
    ['a Markdown fence', `\`\`\`yaml\n${CLEAN}\`\`\`\n`, 'Markdown fence'],
    ['Latin-1', Buffer.from(CLEAN, 'latin1'), 'UTF-8'],
    ['UTF-16 with no mark', utf16('targets: []'), 'byte-order mark'],
    ['a zero byte', `${CLEAN}\0`, 'UTF-8'],
    ['two documents', `${CLEAN}---\n${CLEAN}`, 'second YAML document'],
    ['two lists of targets', CLEAN + CLEAN, 'duplicate key'],
    ['a misspelt top key', `defualts: {}\n${CLEAN}`, 'Did you mean defaults?'],
    ['a misspelt default', `defaults: {aprovers: [ana]}\n${CLEAN}`, 'Did you mean approvers?'],
    ['a later version', `version: 2\n${CLEAN}`, 'version 1'],
    ['a bare list', entry(), 'targets:'],
    ['an alias bomb', `x-0: &a0 a\n${Array.from({ length: 20 }, (_, n) => level(n)).join('')}`, 'aliases'],
    ['deep nesting', `targets: ${'['.repeat(200)}${']'.repeat(200)}`, 'nests'],
    ['4.5 million values', `x-all: [${'1,'.repeat(4_500_000)}]`, '1.5 million'],
    ['2 million entries', '- a\n'.repeat(2_000_000), '1.5 million'],
    ['9 million brackets', '['.repeat(9_000_000), '1.5 million'],
    ['over 10 MB', Buffer.alloc(MAX_BYTES + 1, '#'), '10 MB'],
    ['over 10,000 targets', `targets:\n${entry().repeat(10_001)}`, '10,000'],
    ['over 10,000 targets on one line', `targets: [${'{},'.repeat(10_001)}]`, '10,000'],
  ])('with %s gives no target, and the cause', (_, content, says) => {
    const { targets, problems } = read(content);
    expect(targets).toEqual([]);
    expect(problems.map(({ message, fix }) => `${message} ${fix}`)).toEqual([expect.stringContaining(says)]);
  });

  it('is not taken for an absent one', () => {
    const linked = rootWith();
    expect(loadRegistry(linked).problems).toEqual([]);
    symlinkSync('nowhere', linked.registry);
    expect(loadRegistry(linked).problems).toHaveLength(1);
    expect(loadRegistry(rootWith({ 'registry.yml': CLEAN })).problems[0]?.fix).toBe('Rename it to registry.yaml.');
  });
});

describe('the hash of a definition', () => {
  const hashOf = (typed: Typed) => definitionHash(targetWith(typed));

  it('ignores spelling, order, and who may run it when', () => {
    const match = (labels: string) => ({ alert_source: `{type: alertmanager, url_env: AM, match: {${labels}}}` });
    const edits = { max_duration_seconds: '2m', enabled: 'false', schedule: '{cron: "@daily"}', retest_days: '7' };
    expect(hashOf({ ...edits, ...match('a: x, b: y') })).toBe(hashOf(match('b: y, a: x')));
  });

  it('changes with what a run proves', () => {
    const edits = [
      {},
      { inject: '{name: stop, run: [x]}' },
      { probe: 'node-c' },
      { alert_sla_seconds: '61' },
      { max_latency_ms: '900' },
    ];
    expect(new Set(edits.map(hashOf)).size).toBe(edits.length);
  });
});

it('takes the limit on latency from the target, or else from its service probe', () => {
  const service_probe = '{type: http, url_env: SERVICE, max_latency_ms: 900}';
  const typed = [{}, { service_probe }, { service_probe, max_latency_ms: '400' }];
  expect(typed.map((keys) => cardOf(targetWith(keys)).max_latency_ms)).toEqual([undefined, 900, 400]);
});
