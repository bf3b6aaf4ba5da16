import { cpSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { packagePath } from '../../src/platform/own-folders.js';
import { fromRoot, type Root } from '../../src/platform/root.js';

// With SAVE_RELEASE=<version>, tests keep what this release stores, for later releases to prove that they open it.

export const RELEASES = packagePath('test', 'fixtures', 'releases');
const release = process.env.SAVE_RELEASE;

export async function saveHistory(client: Client, workflowId: string, name: string) {
  if (!release) return;
  const history = JSON.parse(historyToJSON(await client.workflow.getHandle(workflowId).fetchHistory()));
  mkdirSync(join(RELEASES, release, 'histories'), { recursive: true });
  writeFileSync(join(RELEASES, release, 'histories', `${name}.json`), `${JSON.stringify({ workflowId, history })}\n`);
}

export function saveEvidence(root: Root, name = 'root') {
  if (!release) return;
  for (const path of [root.runs, root.audit, root.findings, join(root.home, 'zones')].filter(existsSync)) {
    cpSync(path, join(RELEASES, release, name, fromRoot(root, path)), { recursive: true });
  }
}
