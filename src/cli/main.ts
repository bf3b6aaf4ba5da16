#!/usr/bin/env node
// This module is the `smith` program. Every error ends here, and only Smith's own words of it are shown.
import { CommanderError } from 'commander';
import { EXIT, safeMessage, SmithError } from '../shared/errors.js';
import { oneLine } from '../shared/text.js';
import { createProgram, withDefaultCommand } from './program.js';

const args = process.argv.slice(2);

function report(error: unknown): void {
  if (error instanceof CommanderError && error.exitCode === 0) return;
  const isUsage = error instanceof CommanderError;
  const message = isUsage ? error.message.replace(/^error: /, '') : safeMessage(error);
  // Commander has printed its own.
  if (!isUsage)
    process.stderr.write(
      `smith: ${message
        .split('\n')
        .map((line) => oneLine(line))
        .join('\n')}\n`,
    );
  if (args.includes('--json')) process.stdout.write(`${JSON.stringify({ error: message }, null, 2)}\n`);
  if (process.env.SMITH_DEBUG) console.error(error);
  process.exitCode = isUsage ? EXIT.usage : error instanceof SmithError ? error.exitCode : EXIT.broken;
}

// A reader that goes away, such as `head` or a closed terminal, must not take a run down with it.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
process.on('uncaughtException', (error) => {
  report(error);
  process.exit();
});

try {
  const line = withDefaultCommand(args);
  await (await createProgram(line)).parseAsync(line, { from: 'user' });
} catch (error) {
  report(error);
}

// A connection or a poll that is still open has nothing more to say.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
);
process.exit();
