import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { historyFromJSON } from '@temporalio/common/proto-utils';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/adapters/package-path.js';
import * as workflows from '../../src/workflows/index.js';
import { HISTORIES } from '../support/histories.js';

Runtime.install({
  logger: new DefaultLogger('ERROR', () => undefined),
  telemetryOptions: { logging: { filter: 'OFF' } },
});

const options = { workflowBundle: { codePath: packagePath('dist', 'workflows.js') } };
const saved = () =>
  readdirSync(HISTORIES, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.json'))
    .map((name) => JSON.parse(readFileSync(join(HISTORIES, name), 'utf8')))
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
