import { expect, test, vi } from 'vitest';
import { createProgram } from '../../src/cli/program.js';

const loaded = vi.hoisted((): string[] => []);
vi.mock('@temporalio/client', () => (loaded.push('client'), {}));
vi.mock('@temporalio/worker', () => (loaded.push('worker'), {}));
vi.mock('@temporalio/testing', () => (loaded.push('testing'), {}));

const namesIn = async (...args: string[]) => (await createProgram(args)).commands.map((command) => command.name());

test('a command that is called loads no other', async () => {
  expect(await namesIn('--root', 'status', '--json', 'abort')).toEqual(['abort']);
});

test("help lists every command without loading Temporal's packages, which are slow to load", async () => {
  expect(await namesIn('--help')).toEqual(expect.arrayContaining(['status', 'approve', 'schedule', 'worker']));
  expect(loaded).toEqual([]);
}, 120_000);
