import { expect, test } from 'vitest';
import { serversFrom } from '../../src/library/servers.js';
import { scanJunit, outlineOf } from '../../src/report/scan/scan-outline.js';
import { scanPage } from '../../src/report/scan/scan-page.js';
import { progressBar, renderScan } from '../../src/report/scan/scan-screen.js';
import { type Problem, type ScannedRule, stagesOf } from '../../src/rules/scan/result.js';

function rule(name: string, weight?: Problem['weight'], severity = 'warning'): ScannedRule {
  const problems: Problem[] = weight ? [{ code: 'some_code', message: `About ${name}.`, stage: 'firing', weight }] : [];
  return { name, group: name, server: 'Prometheus', severity, receivers: [name], problems, ...stagesOf(problems) };
}
const summary = (rules: ScannedRule[], unreadable: { server: string; reason: string }[] = []) =>
  outlineOf({ rules, ignored: [], unreadable }, ({ name }) => [
    { hash: '', receiver: name, integrations: ['slack'], isCertain: true },
  ]);
const MIXED = [
  rule('Fine'),
  rule('Mild', 'broken', 'info'),
  rule('Grave', 'broken', 'critical'),
  rule('Iffy', 'doubtful'),
  rule('Dark', 'unknown'),
];

test.each([
  [MIXED, '2 of 5 alerting rules cannot fire or would reach nobody; 1 is in doubt and 1 could not be fully checked.'],
  [[rule('A'), rule('B', 'unknown')], 'None of 2 alerting rules is surely broken, but 1 could not be fully checked.'],
  [[rule('A'), rule('B', 'note')], 'Nothing is wrong with the 2 alerting rules.'],
  [[], 'There is no alerting rule to scan.'],
])('the first sentence (%#)', (rules, headline) => expect(summary(rules).headline).toBe(headline));

test('the screen has the broken rules by severity, and then who is told of the others', () => {
  const screen = renderScan(summary(MIXED), undefined);
  expect(screen).toMatch(/Grave.*Mild.*Iffy.*Dark.*WHO IS TOLD/s);
  expect(screen.split('WHO IS TOLD')[1]!.match(/^\w+/gm)).toEqual(['Dark', 'Fine', 'Iffy']);
});

test('in JUnit only a sound rule is green, and --strict fails a doubt', () => {
  const down = [{ server: 'the other Prometheus', reason: 'answered HTTP 500' }];
  const tags = (isStrict: boolean) => scanJunit(summary(MIXED, down), isStrict).match(/(?<=<)(failure|skipped|error)/g);
  expect(tags(false)).toEqual(['error', 'failure', 'failure', 'skipped', 'skipped']);
  expect(tags(true)).toEqual(['error', 'failure', 'failure', 'failure', 'skipped']);
});

test('a name stays text', () => {
  const odd = summary([rule('<b>&\x1b[2J', 'broken'), rule('<b>&\x1b[2J')]);
  expect(renderScan(odd, undefined)).not.toContain('\x1b');
  for (const text of [scanPage(odd, 0), scanJunit(odd, false)]) {
    expect(text).toContain('&lt;b&gt;&amp;');
    expect(text).not.toContain('<b>& ');
  }
});

test('the progress bar is drawn only on a terminal, and is erased', () => {
  const drawn = (isTTY: boolean) => {
    const lines: string[] = [];
    const bar = progressBar({ isTTY, write: (line: string) => lines.push(line) > 0 }, 'xterm');
    bar.show(1, 2);
    bar.close();
    return lines;
  };
  expect(drawn(true)).toEqual([expect.stringMatching(/█{15}░{15} 1 of 2 rules$/), '\r\x1b[K']);
  expect(drawn(false)).toEqual([]);
});

const url = 'http://localhost';
test.each([
  [{ prometheus: 'prometheus:9090' }, '--prometheus needs an address'],
  [{ vmalert: url, grafana: url }, 'Scan one at a time'],
  [{ prometheus: url, tokenEnv: 'hunter2' }, /^--token-env needs the name of an environment variable(?!.*hunter2)/],
  [{ prometheus: url, headerEnv: ['X-Key: hunter2'] }, /^--header-env needs HEADER=VARIABLE(?!.*hunter2)/],
  [{ prometheus: url, alertmanagerTokenEnv: 'PATH' }, 'Add --alertmanager'],
  [{ tokenEnv: 'PATH' }, 'Add --prometheus'],
  [{ prometheus: url, keyFile: 'key.pem' }, '--key-file needs --cert-file'],
])('the flags %j are refused', (flags, message) => expect(() => serversFrom(flags)).toThrow(message));

test('beside --vmalert, --prometheus names the data', () => {
  const { source } = serversFrom({ vmalert: `${url}:1`, prometheus: `${url}:2` });
  expect(source).toEqual({ type: 'vmalert', url: `${url}:1`, datasource: { url: `${url}:2` } });
});
