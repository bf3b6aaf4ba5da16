import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { historyFromJSON } from '@temporalio/common/proto-utils';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import { listFolder } from '../../src/platform/files.js';
import { packagePath } from '../../src/platform/own-folders.js';
import * as workflows from '../../src/workflows/index.js';
import { Installation } from '../support/installation.js';
import { RELEASES } from '../support/releases.js';

Runtime.install({
  logger: new DefaultLogger('ERROR', () => undefined),
  telemetryOptions: { logging: { filter: 'OFF' } },
});

const options = { workflowBundle: { codePath: packagePath('dist', 'workflows.js') } };
const saved = () =>
  readdirSync(RELEASES, { recursive: true, encoding: 'utf8' })
    .filter((name) => /histories.*\.json$/.test(name))
    .map((name) => JSON.parse(readFileSync(join(RELEASES, name), 'utf8')))
    .map(({ workflowId, history }) => ({ workflowId, history: historyFromJSON(history) }));
const typeOf = ({ history }: ReturnType<typeof saved>[number]) =>
  history.events![0]!.workflowExecutionStartedEventAttributes!.workflowType!.name;

test('every type of workflow has a saved history', () => {
  expect([...new Set(saved().map(typeOf))].sort()).toEqual(Object.keys(workflows).sort());
});

test("every release's histories replay on today's workflows", async () => {
  const failures = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(options, saved()))
    if (error) failures.push(`${workflowId}: ${error.message}`);
  expect(failures).toEqual([]);
});

test('a history whose steps differ does not replay', async () => {
  const { workflowId, history } = saved().find((found) => typeOf(found) === 'experiment')!;
  history.events!.find(
    (event) => event.activityTaskScheduledEventAttributes,
  )!.activityTaskScheduledEventAttributes!.activityType!.name = 'other';
  await expect(Worker.runReplayHistory(options, history, workflowId)).rejects.toThrow(/determinism/i);
});

const roots = readdirSync(RELEASES).flatMap((release) =>
  readdirSync(join(RELEASES, release))
    .filter((name) => name.startsWith('root'))
    .map((name) => join(release, name)),
);

test.each(roots)('the records, findings and audit log of %s still verify, and all reach the report', async (root) => {
  const smith = await Installation.create({ root: join(RELEASES, root) });
  expect((await smith.cli('verify', '--json')).json.damage).toEqual([]);
  const { stdout } = await smith.cli('report', '--format', 'json');
  for (const name of [...readdirSync(smith.root.runs), ...listFolder(smith.root.findings)])
    expect(stdout).toContain(name.replace(/\.md$/, ''));
});
