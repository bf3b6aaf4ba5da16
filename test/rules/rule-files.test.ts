import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseRule, selectorsIn } from '../../src/rules/scan/expression.js';
import { readRuleFiles, standingIn } from '../../src/rules/scan/rule-files.js';
import { unfiltered } from '../../src/rules/scan/unfiltered.js';
import { home } from '../sources/support.js';

const path = join(home, 'rules.yml');
function read(saved: string | Buffer) {
  writeFileSync(path, saved);
  return readRuleFiles([path]);
}
const GROUP = 'groups:\n  - name: g\n    rules:\n      - alert: Down\n        expr: up == 0\n';

describe('a file of rules', () => {
  test.each([
    ['as it is', GROUP],
    ["with Windows' marks", `\uFEFF${GROUP.replaceAll('\n', '\r\n')}`],
    ['in UTF-16', Buffer.from(`\uFEFF${GROUP}`, 'utf16le')],
    ['with empty keys and documents', `${GROUP}        for:\n        labels:\n---\n`],
  ])('is read %s', (_, saved) => {
    expect(read(saved)).toMatchObject([
      { name: 'Down', expression: 'up == 0', forSeconds: 0, at: { file: path, line: 4 } },
    ]);
  });

  test('keeps values as typed, and follows merges', () => {
    const rules = read(`groups:
  - name: g
    query_offset: 1m
    rules:
      - &base { alert: A, expr: 1, for: 1w, labels: { tier: 01, page: true } }
      - { <<: *base, alert: B }`);
    const shared = {
      expression: '1',
      forSeconds: 604_800,
      queryOffsetSeconds: 60,
      labels: { tier: '01', page: 'true' },
    };
    expect(rules).toMatchObject([
      { name: 'A', ...shared },
      { name: 'B', ...shared, at: { line: 6 } },
    ]);
  });

  test('may be a list of Kubernetes objects', () => {
    const item = { kind: 'PrometheusRule', spec: { groups: [{ name: 'g', rules: [{ record: 'a:b', expr: 'up' }] }] } };
    expect(read(JSON.stringify({ kind: 'List', items: [item] }))).toMatchObject([{ kind: 'recording', name: 'a:b' }]);
  });

  test.each([
    [`${GROUP}        for: soon\n`, ':6: "for" must be a duration'],
    [`${GROUP}        fro: 5m\n`, ':6: "fro" is no key of a rule'],
    [`${GROUP}        record: a:b\n`, ':4: This needs either alert or record.'],
    [`${GROUP}        labels: { a: {{ $value }} }\n`, ':6: "a" must be text; put quotes around a template.'],
    [`${GROUP}        expr: up\n`, ':6: This is not valid YAML.'],
    [`${GROUP}      - alert: Other\n`, ':6: "expr" must be text.'],
    ['route: { receiver: a }', ': It holds no rules.'],
    [GROUP.replace('rules:', 'rule:'), ':4: "rule" is no key of a group. Write "rules".'],
    ['groups: *gone', ': An alias has no anchor'],
  ])('is refused at the line of its mistake: %#', (saved, said) => {
    expect(() => read(saved)).toThrow(
      expect.objectContaining({ exitCode: 2, message: expect.stringContaining(path + said) }),
    );
  });

  test("may have an engine's own keys in a group", () => {
    expect(read(`${GROUP}    limit: 5\n    partial_response_strategy: warn\n`)).toHaveLength(1);
  });

  test('that is absent is refused', () => {
    expect(() => readRuleFiles([join(home, 'absent.yml')])).toThrow('It cannot be read (ENOENT)');
  });
});

describe('an expression', () => {
  const treeOf = (expr: string) => {
    const written = read(JSON.stringify({ groups: [{ name: 'g', rules: [{ alert: 'A', expr }] }] }));
    const timing = { jobs: undefined, evaluationSeconds: undefined, queryOffsetSeconds: undefined };
    return parseRule(standingIn(written, [], timing).rules[0]!, () => [])!;
  };

  test('keeps an offset with its selector, whatever stands around it', () => {
    const tree = treeOf('a > b offset 1h + rate(c[5m] @ end() offset 1w) # why\n AND d');
    expect(tree).toMatchObject({
      operator: 'and',
      args: [{ operator: '>', args: [{ metric: 'a' }, { operator: '+' }] }, { metric: 'd' }],
    });
    expect(selectorsIn(tree).map(({ shift }) => shift)).toEqual(['', 'offset 1h', '@ end() offset 1w', '']);
  });

  test.each([
    ['5 < -a', 'a'],
    ['a unless b', 'a'],
    ['topk(3, rate(a[5m])) > scalar(b)', 'a'],
    ['a / on (x) b', 'count by (x) ((a and on (x) b))'],
    ['a * ignoring (x) group_right b', '(b and ignoring (x) a)'],
    ['{"a.b", x="1"} or {__name__="c"}', '(a.b or c)'],
  ])('%s could give the series of %s', (expr, query) => {
    expect(unfiltered(treeOf(expr), ({ metric }) => metric!)).toBe(query);
  });
});
