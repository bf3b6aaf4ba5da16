import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import report from '../../../src/cli/commands/report.js';
import { readAudit } from '../../../src/evidence/audit-log.js';
import { readFindings } from '../../../src/findings/finding-files.js';
import { engageKillSwitch, readKillSwitch } from '../../../src/journal/kill-switch.js';
import { addProd } from '../../evidence/prod.js';
import { callAsync, edit } from '../../evidence/scratch.js';
import { has } from '../../support/programs.js';
import { RELEASES } from '../../support/releases.js';
import { type Clone, FAIL, repository } from './repository.js';

const hasGit = has('git');
const GONE = expect.stringContaining('Lines that Smith wrote here are gone');
const findingsOf = ({ root }: Clone) => readFindings(root).findings.map(({ path }) => join(root.dir, path));

/** A run that both branches share, a FAIL on `topic`, and another on main, where the clone is. */
async function diverged(folder?: string) {
  const clone = repository(folder);
  const ana = clone();
  const ids = [await ana.commitRun(), await ana.runOnBranch('topic', FAIL), await ana.commitRun(FAIL)];
  return { ana, ids, clone };
}

function expectFindingsToNameTheirRecords(clone: Clone, count: number) {
  expect(findingsOf(clone)).toHaveLength(count);
  for (const file of findingsOf(clone)) {
    const [, url, runId] = /url: (\S+)\s+note: .Run (\S+):/.exec(readFileSync(file, 'utf8'))!;
    expect(JSON.parse(readFileSync(join(clone.root.dir, url!), 'utf8')).run_id).toBe(runId);
  }
}

describe.skipIf(!hasGit)('evidence on two branches', () => {
  test('is whole on each, and says where the rest is', async () => {
    const { ana, ids } = await diverged('ops/smith root');
    expect(ana.runs()).toEqual([ids[0], ids[2]]);
    expect(ana.verify().elsewhere).toEqual([{ ref: 'topic', lines: 2 }]);
    ana.git('switch', 'topic');
    expect(ana.runs()).toEqual([ids[0], ids[1]]);
    ana.git('switch', '--detach', 'main~2');
    expect(ana.runs()).toEqual([]);
  });

  test('keeps a finding linked to the run that raised it, and not to a repeat', async () => {
    const { ana } = await diverged();
    await ana.run(FAIL, true);
    ana.commit();
    await ana.through('merge', 'topic');
    expectFindingsToNameTheirRecords(ana, 2);
  });

  test.each([
    ['merge', 'topic'],
    ['merge', '--squash', 'topic'],
    ['rebase', 'topic'],
    ['cherry-pick', 'topic'],
  ])('is all kept by git %s %s', async (command, ...args) => {
    const { ana, ids, clone } = await diverged('ops/smith root');
    const heads = [ana.verify().head];
    await ana.through(command, ...args);
    expect(ana.git('status', '--porcelain')).toBe('');
    ana.git('branch', '-D', 'topic');
    expect(ana.verify()).toMatchObject({ ok: true, elsewhere: [], dropped: [] });
    expect(await ana.merge()).toMatchObject({ code: 0, changed: [] });

    ana.git('push');
    const ci = clone('--depth=1');
    expect(ci.runs()).toEqual(ids);
    expectFindingsToNameTheirRecords(ci, 2);
    expect(ci.verify({ head: heads[0] })).toMatchObject({ ok: true, given_head_covers: 4 });
    expect(ci.verify({ head: ci.verify().head })).toMatchObject({ given_head_covers: 7, audit_lines: 7 });
  });

  test('brings along the earlier runs that a cherry-picked one follows', async () => {
    const { ana, ids } = await diverged();
    ana.git('switch', 'topic');
    ids.push(await ana.commitRun());
    ana.git('switch', 'main');
    await ana.through('cherry-pick', 'topic');
    expect(ana.runs()).toEqual(ids);
    expectFindingsToNameTheirRecords(ana, 2);
  });

  test('merges between clones that began with no log, one of them with CRLF and diff3', async () => {
    const clone = repository();
    const [ana, ben] = [clone(), clone('-c', 'core.autocrlf=true', '-c', 'merge.conflictStyle=diff3')];
    const ids = [await ana.commitRun(FAIL), await ben.commitRun(FAIL)];
    ana.git('push');
    await ben.through('pull', '--no-rebase');
    rmSync(ben.root.audit);
    ben.git('checkout', '.');
    expect(readFileSync(ben.root.audit, 'utf8')).toContain('\r\n');
    ids.push(await ben.commitRun(), await ana.commitRun());
    ana.git('push');
    await ben.through('pull', '--no-rebase');
    expect(ben.runs()).toEqual(ids);
    expectFindingsToNameTheirRecords(ben, 2);
  });

  test('keeps a line that is written while the conflict is open', async () => {
    const { ana, ids } = await diverged();
    ana.tries('merge', 'topic');
    expect(ana.problems()).toContain('A conflict in git is not resolved. Run "smith merge".');
    ids.push(await ana.run());
    expect(await ana.merge()).toMatchObject({ code: 0 });
    expect(ana.runs()).toEqual(ids);
  });

  test('is not broken for good by a run for which git is not on PATH', async () => {
    const ana = repository()();
    await ana.runOnBranch('topic');
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv('PATH', '');
    const id = await ana.run();
    expect(ana.problems()).toEqual([expect.stringContaining('git cannot be asked')]);
    vi.unstubAllEnvs();
    expect(ana.runs()).toEqual([id]);
  });

  test("keeps prod shut for the twin's later FAIL on a branch, and opens it after a new PASS", async () => {
    const ana = repository()();
    const gate = addProd(ana.root, { staging_pass_max_age_days: 30 });
    await ana.commitRun();
    await ana.runOnBranch('topic', FAIL);
    expect(gate()).toMatchObject({ passed: false, detail: expect.stringContaining('is on topic') });
    await ana.commitRun();
    expect(gate()).toEqual({ passed: true, detail: expect.any(String) });
  });
});

describe.skipIf(!hasGit)('a stash', () => {
  test.each([['--include-untracked'], ['--no-include-untracked']])('with %s comes back whole', async (flag) => {
    const ana = repository()();
    const ids = [await ana.commitRun(), await ana.run(FAIL)];
    ana.git('stash', 'push', flag);
    expect(ana.verify()).toMatchObject({ ok: true, elsewhere: [{ ref: 'stash@{0}', lines: 2 }] });
    ids.push(await ana.commitRun());
    expect(ana.tries('stash', 'pop')).toBe(false);
    expect(await ana.merge()).toMatchObject({ code: 0 });
    ana.git('stash', 'drop');
    expect(ana.runs()).toEqual(ids);
    expectFindingsToNameTheirRecords(ana, 1);
  });

  test('of a log that was never committed can be taken in by name', async () => {
    const ana = repository()();
    const ids = [await ana.run(FAIL)];
    ana.git('stash', '--include-untracked');
    ids.push(await ana.run());
    expect(ana.runs()).toEqual([ids[1]]);
    await expect(ana.merge({ from: '--all' })).rejects.toThrow('git knows no commit');
    expect(await ana.merge({ from: 'stash' })).toMatchObject({ code: 0 });
    expect(ana.runs()).toEqual(ids);
  });
});

describe.skipIf(!hasGit)('a conflict that a person resolves', () => {
  test('by keeping both sides counts both records', async () => {
    const { ana, ids } = await diverged();
    ana.tries('merge', 'topic');
    edit(ana.root.audit, (text) => text.replace(/^[<=>]{7}.*\n/gm, ''));
    const path = ana.git('diff', '--name-only', '--diff-filter=U', '--', '*.json').split('\n')[0]!;
    writeFileSync(join(ana.dir, path.replace('.2.', '.3.')), ana.git('show', `:3:${path}`));
    ana.git('checkout', '--ours', path);
    ana.commit();
    expect(ana.runs()).toEqual(ids);
    await ana.run();
    expect(ana.verify({ head: ana.verify().head })).toMatchObject({ given_head_covers: 8, audit_lines: 8 });
  });

  test('by committing the markers is mended', async () => {
    const { ana, ids } = await diverged();
    ana.tries('merge', 'topic');
    ana.commit();
    expect(await ana.merge()).toMatchObject({ code: 0 });
    expect(ana.runs()).toEqual(ids);
  });

  test.each(['ours', 'theirs'])('by keeping %s is damage here, shows in a clone, and is mended', async (side) => {
    const { ana, ids, clone } = await diverged();
    ana.git('merge', `--strategy-option=${side}`, 'topic');
    expect(ana.problems()).toContainEqual(GONE);
    ana.git('push');
    const ben = clone();
    const { dropped } = ben.verify();
    expect(dropped).toEqual([{ commit: expect.any(String), lines: 2 }]);
    await ben.merge({ from: dropped[0].commit });
    await ana.merge();
    expect([ana.runs(), ben.runs(), ben.verify().dropped]).toEqual([ids, ids, []]);
  });
});

describe.skipIf(!hasGit)('git is no way to be rid of a FAIL', () => {
  test.each<[string, string[][]]>([
    ['deleting its branch', [['branch', '-D', 'topic']]],
    [
      'a revert, though the branch still holds it',
      [
        ['merge', 'topic'],
        ['revert', 'HEAD'],
      ],
    ],
    [
      'a revert of its squash',
      [
        ['merge', '--squash', 'topic'],
        ['commit', '-m', 'Squash'],
        ['revert', 'HEAD'],
      ],
    ],
    [
      'a reset',
      [
        ['merge', 'topic'],
        ['branch', '-d', 'topic'],
        ['reset', '--hard', 'HEAD~'],
      ],
    ],
    [
      'restoring older files',
      [
        ['merge', 'topic'],
        ['restore', '--source=HEAD~', '.'],
      ],
    ],
  ])('by %s, and smith merge brings it back', async (_how, commands) => {
    const ana = repository()();
    const ids = [await ana.commitRun(), await ana.runOnBranch('topic', FAIL)];
    for (const command of commands) ana.git(...command);
    expect(ana.problems()).toEqual([GONE]);
    ids.push(await ana.commitRun());
    expect(ana.problems()).toEqual([expect.stringContaining('The chain breaks here')]);
    expect(await ana.merge()).toMatchObject({ code: 0, joined: 0 });
    expect(ana.runs()).toEqual(ids);
    expectFindingsToNameTheirRecords(ana, 1);
  });

  test('by dropping its stash after a later run', async () => {
    const ana = repository()();
    await ana.run(FAIL);
    ana.git('stash', '--include-untracked');
    await ana.commitRun();
    ana.git('stash', 'drop');
    expect(ana.problems()).toEqual([GONE]);
  });

  test('by a revert that conflicts', async () => {
    const ana = repository()();
    const ids = [await ana.commitRun(), await ana.commitRun(FAIL), await ana.commitRun()];
    await ana.through('revert', 'HEAD~');
    expect(ana.runs()).toEqual(ids);
    expectFindingsToNameTheirRecords(ana, 1);
  });

  test.each([
    ['line', ({ root }: Clone) => root.audit, 'audit.jsonl is damaged on their side'],
    ['record', ({ root }: Clone) => join(root.runs, readdirSync(root.runs)[0]!), 'is no record'],
  ])('by merging a damaged %s: the merge refuses, and changes nothing', async (_what, fileOf, words) => {
    const { ana } = await diverged();
    ana.git('switch', 'topic');
    edit(fileOf(ana), (text) => text.replace('"FAIL"', 'PASS'));
    ana.commit();
    ana.git('switch', 'main');
    ana.tries('merge', 'topic');
    const before = ana.git('diff');
    await expect(ana.merge({ reason: 'It is fine.' })).rejects.toThrow(words);
    expect(ana.git('diff')).toBe(before);
  });
});

describe.skipIf(!hasGit)('a log that follows a line of a branch that is gone', () => {
  test('is joined only with a reason, which then shows, and no older head vouches for it', async () => {
    const clone = repository();
    const ana = clone();
    cpSync(join(RELEASES, '0.1.0', 'root'), ana.root.dir, { recursive: true });
    const { lines, head } = readAudit(ana.root);
    const [, second] = lines.filter(({ event }) => event === 'record');
    edit(ana.root.audit, (text) => text.replace(new RegExp(`^.*"hash":"${second!.hash}"}\n`, 'm'), ''));
    rmSync(join(ana.root.dir, String(second!.path)));
    ana.commit();

    expect(await ana.merge()).toMatchObject({ code: 3, breaks: 1, changed: [] });
    await expect(ana.merge({ reason: ' ' })).rejects.toThrow('--reason is empty');
    expect(await ana.merge({ reason: 'The branch was deleted.', by: 'ana' })).toMatchObject({ code: 0, joined: 1 });
    ana.commit();
    ana.git('push');
    const ben = clone();
    expect(ben.verify()).toMatchObject({ ok: true, joins: [{ by: 'ana', reason: 'The branch was deleted.' }] });
    expect((await callAsync(report, ben.root, { format: 'md' })).stdout).toMatch(
      /ana joined the chain.*The branch was deleted/,
    );
    expect(ben.verify({ head: ben.verify().head }).ok).toBe(true);
    expect(ben.verify({ head }).ok).toBe(false);
  });

  test('is never joined over an edited line or a deleted record', async () => {
    const ana = repository()();
    await ana.run(FAIL);
    await ana.run();
    rmSync(join(ana.root.runs, readdirSync(ana.root.runs)[0]!));
    edit(ana.root.audit, (text) => text.replace('"FAIL"', '"PASS"'));
    const before = ana.problems();
    expect(await ana.merge({ reason: 'It is fine.' })).toMatchObject({ code: 3, joined: 0 });
    expect(ana.problems()).toEqual(before);
  });
});

describe.skipIf(!hasGit)('one file on two branches', () => {
  const noting = (status: string, note: string) => (clone: Clone) => {
    edit(findingsOf(clone)[0]!, (text) => `${text.replace('status: open', `status: ${status}`)}\n${note}\n`);
  };

  async function mergeAfter(ana: Clone, onTopic: (clone: Clone) => void, onMain: (clone: Clone) => void) {
    ana.git('switch', '-c', 'topic');
    onTopic(ana);
    ana.commit();
    ana.git('switch', 'main');
    onMain(ana);
    ana.commit();
    expect(ana.tries('merge', 'topic')).toBe(false);
    return ana.merge();
  }

  test('a finding keeps the notes of both', async () => {
    const ana = repository()();
    await ana.commitRun(FAIL);
    expect(await mergeAfter(ana, noting('fixed', 'A new rule.'), noting('open', 'Seen.'))).toMatchObject({ code: 0 });
    expect(readFileSync(findingsOf(ana)[0]!, 'utf8')).toMatch(/status: fixed[^]*Seen\.\s+A new rule\./);
  });

  test('a finding that was squashed and then closed stays closed', async () => {
    const { ana } = await diverged();
    await ana.through('merge', '--squash', 'topic');
    noting('fixed', 'A new rule.')(ana);
    ana.commit();
    await ana.through('merge', 'topic');
    expect(readFindings(ana.root).findings.map(({ status }) => status)).toEqual(['fixed', 'open']);
    expectFindingsToNameTheirRecords(ana, 2);
  });

  test("a finding with two statuses is left to a person, as is a file that is not Smith's", async () => {
    const ana = repository()();
    await ana.commitRun(FAIL);
    const [finding] = findingsOf(ana);
    const both = (status: string) => (clone: Clone) => {
      noting(status, '')(clone);
      appendFileSync(clone.root.registry, `# ${status}\n`);
    };
    expect(await mergeAfter(ana, both('fixed'), both('accepted'))).toMatchObject({
      code: 5,
      unresolved: [expect.stringMatching(/^findings/)],
      other_conflicts: ['review-resilience/smith/registry.yaml'],
    });
    ana.git('checkout', '--theirs', finding!);
    expect(await ana.merge()).toMatchObject({ code: 0 });
    expect(readFindings(ana.root).findings).toMatchObject([{ status: 'fixed' }]);
  });

  test('a kill switch stays engaged, whether the other side engaged it too or lifted it', async () => {
    const engaging = (reason: string) => (clone: Clone) => {
      rmSync(clone.root.killSwitch, { force: true });
      engageKillSwitch(clone.root, 'ana', reason);
    };
    const ana = repository()();
    expect(await mergeAfter(ana, engaging('theirs'), engaging('ours'))).toMatchObject({ kill_switch_engaged: true });
    expect(readKillSwitch(ana.root).reason).toBe('ours');
    ana.git('commit');
    ana.git('branch', '-d', 'topic');

    await mergeAfter(ana, engaging('again'), ({ root }) => rmSync(root.killSwitch));
    ana.git('commit');
    expect(existsSync(ana.root.killSwitch) && ana.git('status', '--porcelain')).toBe('');
  });
});
