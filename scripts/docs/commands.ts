// This module writes the manual's page of commands and flags, from what each command declares.
import type { Command, Option } from 'commander';
import { createProgram } from '../../src/cli/program.js';
import { code, list, plain } from './markdown.js';

/** The command under which a flag is explained, by the flag's whole line. */
type Explained = Map<string, string>;

function flagLine({ flags, description, mandatory, defaultValue }: Option): string {
  const fallback = typeof defaultValue === 'string' ? ` (default: ${defaultValue})` : '';
  return `${code(flags)}: ${plain(description)}${fallback}${mandatory ? ' (required)' : ''}`;
}

/** A flag that an earlier command has in the same words is only named. */
function flagLines({ options }: Command, name: string, explained: Explained): string[] {
  const repeated = new Map<string, string[]>();
  const lines: string[] = [];
  for (const option of options.filter(({ hidden }) => !hidden)) {
    const line = flagLine(option);
    const earlier = explained.get(line);
    if (earlier) repeated.set(earlier, [...(repeated.get(earlier) ?? []), code(option.long ?? option.flags)]);
    else lines.push(line);
    explained.set(line, earlier ?? name);
  }
  return [...lines, ...[...repeated].map(([earlier, flags]) => `${flags.join(', ')}: see ${code(earlier)}`)];
}

function commandItems(command: Command, explained: Explained, name: string = command.name()): string[] {
  if (command.commands.length > 0) {
    return command.commands.flatMap((sub) => commandItems(sub, explained, `${name} ${sub.name()}`));
  }
  const operands = command.registeredArguments.map((operand) => {
    const word = `${operand.name()}${operand.variadic ? '...' : ''}`;
    return operand.required ? `<${word}>` : `[${word}]`;
  });
  const head = `**${code([name, ...operands].join(' '))}**: ${plain(command.summary() || command.description())}`;
  return [`${head}\n${list(flagLines(command, name, explained))}`.trimEnd()];
}

export async function commandsPage(): Promise<string[]> {
  const program = await createProgram();
  const explained: Explained = new Map();
  const groups = new Set(program.commands.map((command) => command.helpGroup()));
  return [
    '# Commands and flags',
    '`smith COMMAND --help` adds examples. [The command line](cli.md) has the JSON, exit codes and variables.',
    list(flagLines(program, 'smith', explained)),
    ...[...groups].flatMap((group) => {
      const commands = program.commands.filter((command) => command.helpGroup() === group);
      return [`## ${group.replace(/:$/, '')}`, list(commands.flatMap((command) => commandItems(command, explained)))];
    }),
  ];
}
