// This module fetches a target's snapshot from a file, an address or a command.

import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { text } from '../config/fields.js';
import { readSmallFile } from '../files/small-file.js';
import { openApi } from '../http/api.js';
import { checkEndpointWithUrl, endpointFields } from '../http/settings.js';
import { commandFields, runCommand, type CommandSettings } from './command.js';
import type { Context } from './kind.js';
import { Incomplete, parseSnapshotJson } from './snapshot-json.js';
import { Unreadable } from './unreadable.js';

const COMMAND_TIMEOUT_SECONDS = 10;
const REWRITE_MS = 50;

export const SNAPSHOT_SCHEMAS = [
  z.strictObject({ type: z.literal('file'), path: text() }),
  z.strictObject({ type: z.literal('http'), ...endpointFields }).superRefine(checkEndpointWithUrl),
  z.strictObject({ type: z.literal('command'), ...commandFields }),
];

export interface Snapshot {
  document: unknown;
  modifiedAt: number | null;
  skewMs?: number;
}

async function fromFile(path: string): Promise<Snapshot> {
  const read = async (): Promise<Snapshot> => {
    const { bytes, modifiedAt } = await readSmallFile(path, 'path');
    return { document: parseSnapshotJson(bytes), modifiedAt };
  };
  return read().catch((error: unknown) => {
    if (error instanceof Incomplete) return sleep(REWRITE_MS).then(read);
    throw error;
  });
}

export async function snapshotFromCommand(settings: CommandSettings, home: string): Promise<Snapshot> {
  const { exit, output } = await runCommand(settings, home, COMMAND_TIMEOUT_SECONDS);
  if (exit === 'timeout') throw new Unreadable('did not answer in time');
  if (exit !== 0) throw new Unreadable(`has a program that ${exit === 'signal' ? 'was killed' : `exited ${exit}`}`);
  return { document: parseSnapshotJson(output), modifiedAt: null };
}

export async function readSnapshot({ target, home }: Context): Promise<Snapshot> {
  const spec = target.snapshot_source as z.output<(typeof SNAPSHOT_SCHEMAS)[number]> | undefined;
  switch (spec?.type) {
    case 'file':
      return fromFile(resolve(home, spec.path));
    case 'command':
      return snapshotFromCommand(spec, home);
    case 'http': {
      const api = await openApi(spec, home);
      const { body, headers } = await api.fetch('');
      const modifiedAt = Date.parse(headers['last-modified'] ?? '') || null;
      return { document: parseSnapshotJson(body), modifiedAt, skewMs: api.skewMs() };
    }
    default:
      throw new Unreadable('needs a snapshot_source');
  }
}
