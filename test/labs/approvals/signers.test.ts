import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { allowedSignersFile } from '../../../src/approvals/signers.js';
import { approvalStatement, requestStatement } from '../../../src/approvals/statements.js';
import { type Asking, lapseOf, takeApproval, takeRequest } from '../../../src/approvals/two-signers.js';
import { rootAt } from '../../../src/platform/root.js';
import { iso } from '../../../src/shared/text.js';
import { Keys } from '../../support/keys.js';
import { has } from '../../support/programs.js';

describe.skipIf(!has('ssh-keygen'))('the two-person rule, with real keys', () => {
  let keys: Keys;
  let count = 0;
  const root = () => rootAt(keys.dir);
  const list = (...lines: string[]) => writeFileSync(allowedSignersFile(root()), lines.join(''));

  beforeAll(() => {
    keys = new Keys('ana', 'spare', 'ben', 'authority', 'certified');
    keys.make('curve', 'ecdsa');
    execFileSync('ssh-keygen', [
      '-q',
      '-s',
      keys.file('authority'),
      '-I',
      'x',
      '-n',
      'cleo',
      keys.file('certified.pub'),
    ]);
    mkdirSync(root().home, { recursive: true });
  });
  afterAll(() => keys.remove());

  const newAsking = (approvers?: string[]): Asking => ({
    id: `run-${++count}`,
    execution: `execution-${count}`,
    definitions: [{ target: 'proxy', definition_hash: 'a'.repeat(64) }],
    approvers,
  });
  const requestBy = (name: string, asking: Asking, at = iso(Date.now())) => ({
    at,
    signature: keys.sign(name, requestStatement(asking, at)),
  });

  /** Ana asks, and `key` approves. */
  function approval(key: string, approvers?: string[]) {
    const asking = newAsking(approvers);
    expect(takeRequest(root(), asking, requestBy('ana', asking))).toHaveProperty('request.key');
    return takeApproval(root(), asking.id, keys.sign(key, approvalStatement(asking, asking.execution)));
  }

  test.each([
    ['a plain line', 'ben', () => keys.line('ben'), 'ben'],
    ['another kind of key', 'curve', () => keys.line('curve', 'ben'), 'ben'],
    ['namespaces', 'ben', () => keys.line('ben', 'ben@example.com namespaces="git,smith"'), 'ben@example.com'],
    ['a line for git first', 'ben', () => keys.line('ben', 'git namespaces="git"') + keys.line('ben'), 'ben'],
    ['a quoted name', 'ben', () => keys.line('ben', '"Ben Okri"'), 'Ben Okri'],
    ['a certificate', 'certified-cert.pub', () => keys.line('authority', 'cleo,dev cert-authority'), 'cleo'],
  ])('a second person counts, listed with %s', (_, key, lines, by) => {
    list('# The platform team\n\n', keys.line('ana'), lines());
    expect(approval(key)).toMatchObject({ by });
  });

  test('a list that was saved on Windows reads as a clean one', () => {
    list('\ufeff', (keys.line('ana') + keys.line('ben')).replaceAll('\n', '\r\n'));
    expect(approval('ben')).toMatchObject({ by: 'ben' });
  });

  test.each([
    ['the same key', 'ana', () => [keys.line('ana')]],
    ['one key under two names', 'ana', () => [keys.line('ana'), keys.line('ana', 'ben')]],
    ['two keys of one name', 'spare', () => [keys.line('ana'), keys.line('spare', 'ANA')]],
    ['a name shared on one line', 'spare', () => [keys.line('ana'), keys.line('spare', 'ben,ana')]],
    [
      'a name shared on later lines',
      'spare',
      () => [
        keys.line('ana'),
        keys.line('spare', 'ben'),
        keys.line('ana', 'a'),
        keys.line('spare', 'a namespaces="git"'),
      ],
    ],
    ['a pattern that fits the requester', 'spare', () => [keys.line('ana'), keys.line('spare', 'ben,an*')]],
  ])('%s is one person', (_, key, lines) => {
    list(...lines());
    expect(approval(key)).toMatch(/Whoever requested/);
  });

  test.each([
    ['is not listed', () => '', /not in allowed_signers/],
    ['is commented out', () => `# ${keys.line('ben')}`, /not in allowed_signers/],
    ['is only for git', () => keys.line('ben', 'ben namespaces="git"'), /namespaces/],
    ['has expired', () => keys.line('ben', 'ben valid-before="20200101"'), /out of date/],
    ['has only a pattern', () => keys.line('ben', '*@example.com'), /pattern/],
  ])('a key that %s is refused', (_, line, why) => {
    list(keys.line('ana'), line());
    expect(approval('ben')).toMatch(why);
  });

  const certify = (...options: string[]) => {
    const name = `certified-${++count}`;
    keys.make(name);
    execFileSync('ssh-keygen', ['-q', '-s', keys.file('authority'), '-I', 'x', ...options, keys.file(`${name}.pub`)]);
    return `${name}-cert.pub`;
  };

  test.each([
    ['is in date', ['-n', 'cleo', '-V', '-1d:+1d'], '', { by: 'cleo' }],
    ['has expired', ['-n', 'cleo', '-V', '-2d:-1d'], '', expect.stringContaining('has expired')],
    ['begins tomorrow', ['-n', 'cleo', '-V', '+1d:+2d'], '', expect.stringContaining('not valid yet')],
    ['is for another name', ['-n', 'dora'], '', expect.stringContaining('has no name that')],
    ['has a lapsed authority', ['-n', 'cleo'], ',valid-before="20200101"', expect.stringContaining('out of date')],
  ])('a certificate that %s', (_, options, lineOptions, expected) => {
    list(keys.line('ana'), keys.line('authority', `cleo cert-authority${lineOptions}`));
    expect({ result: approval(certify(...options)) }).toMatchObject({ result: expected });
  });

  test('revoked_keys is honoured in both its forms, also after the approval, and refuses all while malformed', () => {
    const file = join(root().home, 'revoked_keys');
    const publicKey = (name: string) => readFileSync(keys.file(`${name}.pub`), 'utf8');
    onTestFinished(() => rmSync(file));
    list(keys.line('ana'), keys.line('ben'), keys.line('authority', 'cleo cert-authority'));
    for (const text of ['', `\ufeff# Lost\r\n${publicKey('spare').trim()}\r\n`]) {
      writeFileSync(file, text);
      expect(approval('ben')).toMatchObject({ by: 'ben' });
    }
    const approved = `run-${count}`;
    writeFileSync(file, publicKey('ben') + publicKey('authority'));
    for (const why of [lapseOf(root(), approved), approval('ben'), approval('certified-cert.pub')])
      expect(why).toMatch(/is revoked in revoked_keys/);

    execFileSync('ssh-keygen', ['-q', '-k', '-f', file, keys.file('certified-cert.pub')]);
    expect(approval('certified-cert.pub')).toMatch(/is revoked/);
    expect(approval('ben')).toMatchObject({ by: 'ben' });
    writeFileSync(file, 'ben\n');
    expect(lapseOf(root(), approved)).toMatch(/revoked_keys is malformed/);
  });

  test('a worker without ssh-keygen refuses, and says what it lacks', () => {
    const asking = newAsking();
    const request = requestBy('ana', asking);
    vi.stubEnv('PATH', keys.dir);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(takeRequest(root(), asking, request)).toMatch(/need ssh-keygen/);
  });

  test('with approvers, the second signer is one of them under any of their names', () => {
    list(keys.line('ana'), keys.line('ben'), keys.line('ben', 'benjamin'));
    expect(approval('ben', ['cleo', 'ana'])).toMatch(/one of: cleo, ana/);
    expect(approval('ben', ['Benjamin'])).toMatchObject({ by: 'benjamin' });
  });

  test('a signature is good for one id, execution, definition and decision', () => {
    list(keys.line('ana'), keys.line('ben'));
    const asking = newAsking();
    const request = requestBy('ana', asking);
    takeRequest(root(), asking, request);
    const definitions = [{ target: 'proxy', definition_hash: 'b'.repeat(64) }];
    for (const statement of [
      approvalStatement({ ...asking, id: 'another' }, asking.execution),
      approvalStatement(asking, 'another'),
      approvalStatement({ ...asking, definitions }, asking.execution),
      approvalStatement({ ...asking, definitions: [...asking.definitions, ...definitions] }, asking.execution),
      requestStatement(asking, request.at),
    ])
      expect(takeApproval(root(), asking.id, keys.sign('ben', statement))).toMatch(/another run/);
    expect(takeApproval(root(), asking.id, 'AAAA')).toMatch(/damaged/);
    expect(lapseOf(root(), asking.id)).toMatch(/no signed approval/);

    expect(takeRequest(root(), asking, request)).toHaveProperty('request.by', 'ana');
    expect(takeRequest(root(), { ...asking, execution: 'later' }, request)).toMatch(/used before/);
    expect(takeRequest(root(), newAsking(), request)).toMatch(/another run/);
    const old = newAsking();
    expect(takeRequest(root(), old, requestBy('ana', old, iso(Date.now() - 16 * 60_000)))).toMatch(/15 min/);
  });

  test.each(['ana', 'ben'])('an approval lapses when the key of %s leaves the list', (leaver) => {
    list(keys.line('ana'), keys.line('ben'));
    approval('ben');
    expect(lapseOf(root(), `run-${count}`)).toBeUndefined();
    list(keys.line(leaver === 'ana' ? 'ben' : 'ana'));
    expect(lapseOf(root(), `run-${count}`)).toMatch(/not in allowed_signers/);
  });
});
