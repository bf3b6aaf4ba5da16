// This module puts the commands together, in the groups that `smith --help` shows.
import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { isTicket } from '../domain/ticket.js';
import { addClonesCommands } from './groups/clones.js';
import { addDemoCommands } from './groups/demo.js';
import { addDoctorCommands } from './groups/doctor.js';
import { addEngineCommands } from './groups/engine.js';
import { addEnrollCommands } from './groups/enroll.js';
import { addEvidenceCommands } from './groups/evidence.js';
import { addExperimentCommands } from './groups/experiments.js';
import { addSafetyCommands } from './groups/safety.js';
import { addScheduleCommands } from './groups/schedule.js';
import { addSetupCommands } from './groups/setup.js';

const GROUPS: [heading: string, ...adders: ((program: Command) => void)[]][] = [
  ['Experiments:', addExperimentCommands],
  ['Stopping and recovering:', addSafetyCommands],
  ['Setting up:', addDemoCommands, addSetupCommands, addEnrollCommands, addDoctorCommands],
  ['Standing proof:', addScheduleCommands, addEvidenceCommands],
  ['Clones:', addClonesCommands],
  ['Engine:', addEngineCommands],
];

const EPILOGUE = `
"smith" alone shows the status. "smith SEC-123" dry-runs the target that a Linear ticket names.

Exit codes:
  0  PASS, or the command did its job    4  ABORTED
  1  Smith could not work                5  refused or declined
  2  bad usage or configuration          6  recovery not confirmed
  3  FAIL`;

export function createProgram(): Command {
  const program = new Command('smith')
    .description(manifest.description)
    .version(manifest.version)
    .option(
      '--root <dir>',
      'the installation (default: SMITH_ROOT, or the nearest folder upward with review-resilience/smith)',
    )
    .option('--json', 'print exactly one JSON value')
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError('Add --help to see the usage.')
    .addHelpText('after', EPILOGUE)
    .exitOverride();
  for (const [heading, ...adders] of GROUPS) {
    program.commandsGroup(heading);
    for (const add of adders) add(program);
  }
  return program.commandsGroup('Help:').helpCommand(true);
}

/** No command means `status`, and a ticket alone means `dry-run`. */
export function withDefaultCommand(args: string[]): string[] {
  const first = args.find((arg, index) => !/^--(json$|root(=|$))/.test(arg) && args[index - 1] !== '--root');
  if (first === undefined) return ['status', ...args];
  return isTicket(first) ? ['dry-run', ...args] : args;
}
