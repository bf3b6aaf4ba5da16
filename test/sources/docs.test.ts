import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { ALERT_SOURCES, DENIAL_CHECKS, SERVICE_PROBES } from '../../src/sources/source-kinds.js';
import { targetWith } from './support.js';

const page = ['sources', 'probes']
  .map((name) => readFileSync(new URL(`../../docs/${name}.md`, import.meta.url), 'utf8'))
  .join('');
const examples = [...page.matchAll(/```yaml\n(.*?)```/gs)].flatMap(([, yaml]) =>
  Object.entries(parse(yaml!)).flatMap(([key, value]) => [value].flat().map((spec) => [key, spec] as const)),
);

test.each(examples)("the manual's %s %j is valid, and survives being pinned as JSON", (key, spec) => {
  expect(['snapshot_source', 'probe', 'service_probe', 'must_deny', 'alert_source']).toContain(key);
  const target = targetWith({ [key]: spec });
  expect(JSON.parse(JSON.stringify(target))).toEqual(target);
});

test('the manual has an example of every kind of source', () => {
  const types = [...ALERT_SOURCES, ...SERVICE_PROBES, ...DENIAL_CHECKS].map((kind) => kind.schema.shape.type.value);
  expect(examples.map(([, spec]) => (spec as { type?: string }).type)).toEqual(expect.arrayContaining(types));
});
