// This module is `smith faults`, which lists the kinds of built-in fault and their keys.
import type { Command } from 'commander';
import { COMMON_KEYS } from '../../faults/fault-kind.js';
import { type FaultKey, type FaultListing, listFaults } from '../../faults/fault-kinds.js';
import { printResult } from '../../platform/output.js';
import { fields, paint, screen, wrap } from '../../platform/screen.js';
import { EXIT, type ExitCode } from '../../shared/errors.js';
import { action, type GlobalOptions } from '../context.js';

const LABEL_WIDTH = 19;

const isCommon = ({ key }: FaultKey): boolean => key in COMMON_KEYS;

const keyLines = (keys: FaultKey[]): string[] =>
  fields(
    keys.map(({ key, required, description }) => [
      `  ${key}${required ? ' *' : ''}`.padEnd(LABEL_WIDTH - 2),
      description,
    ]),
  );

const kindLines = ({ type, summary, needs, keys }: FaultListing): string[] => [
  paint.bold(type.padEnd(LABEL_WIDTH)) + wrap(`${summary}. Needs ${needs}.`, LABEL_WIDTH),
  ...keyLines(keys.filter((key) => !isCommon(key))),
];

export default function faults(options: GlobalOptions): ExitCode {
  const kinds = listFaults();
  printResult(options, kinds, () =>
    screen(
      'Built-in Faults',
      ...kinds.map(kindLines),
      [paint.bold('Every type'), ...keyLines(kinds[0]?.keys.filter(isCommon) ?? [])],
      [
        '* is required. In a target:  fault: { type: process, pid_file: /run/node-b.pid }',
        '"smith manual recipes" says what each one refuses, and how it expires.',
      ],
    ),
  );
  return EXIT.ok;
}

export function declare(command: Command): void {
  command
    .summary('list the built-in faults and their keys')
    .addHelpText('after', '\nExample:\n  smith faults --json | jq ".[].type"')
    .action(action(faults));
}
