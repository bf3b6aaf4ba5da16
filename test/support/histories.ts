import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { packagePath } from '../../src/adapters/package-path.js';

export const HISTORIES = packagePath('test', 'fixtures', 'histories');

/** With SAVE_HISTORIES=<release>, keeps a workflow's history for the replay test. Those of earlier releases stay. */
export async function saveHistory(client: Client, workflowId: string, name: string) {
  const release = process.env.SAVE_HISTORIES;
  if (!release) return;
  const history = JSON.parse(historyToJSON(await client.workflow.getHandle(workflowId).fetchHistory()));
  mkdirSync(join(HISTORIES, release), { recursive: true });
  writeFileSync(join(HISTORIES, release, `${name}.json`), `${JSON.stringify({ workflowId, history })}\n`);
}
