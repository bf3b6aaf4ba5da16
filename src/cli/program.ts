// This module lists the commands, in the groups that `smith --help` shows.
import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { isTicket } from '../run/run-request.js';

/** A command's file gives it its flags, its help and its action. */
type Load = () => Promise<{ declare(command: Command): void }>;

const COMMANDS: Record<string, Record<string, Load>> = {
  'Reading only:': { scan: () => import('./commands/scan.js') },
  'Experiments:': {
    status: () => import('./commands/status.js'),
    list: () => import('./commands/list.js'),
    'dry-run': () => import('./commands/dry-run.js'),
    run: () => import('./commands/run.js'),
    watch: () => import('./commands/watch.js'),
    approve: () => import('./commands/decide.js'),
    decline: () => import('./commands/decide.js'),
    ack: () => import('./commands/ack.js'),
  },
  'Stopping and recovering:': {
    abort: () => import('./commands/abort.js'),
    resume: () => import('./commands/resume.js'),
    recover: () => import('./commands/recover.js'),
  },
  'Setting up:': {
    demo: () => import('./commands/demo.js'),
    init: () => import('./commands/init.js'),
    validate: () => import('./commands/validate.js'),
    faults: () => import('./commands/faults.js'),
    manual: () => import('./commands/manual.js'),
    enroll: () => import('./commands/enroll.js'),
    doctor: () => import('./commands/doctor.js'),
  },
  'Standing proof:': {
    schedule: () => import('./commands/schedule.js'),
    report: () => import('./commands/report.js'),
    coverage: () => import('./commands/coverage.js'),
    due: () => import('./commands/due.js'),
    verify: () => import('./commands/verify.js'),
    merge: () => import('./commands/merge.js'),
  },
  'Clones:': {
    replicate: () => import('./commands/replicate.js'),
    clones: () => import('./commands/clones.js'),
    quarantine: () => import('./commands/quarantine.js'),
  },
  'Engine:': {
    up: () => import('./commands/up.js'),
    worker: () => import('./commands/worker.js'),
    zone: () => import('./commands/zone.js'),
    failsafe: () => import('./commands/failsafe.js'),
  },
};

const EPILOGUE = `
"smith" alone shows the status. "smith SEC-123" dry-runs the target that a Linear ticket names.

Exit codes:
  0  PASS, or the command did its job    4  ABORTED
  1  Smith could not work                5  refused or declined
  2  bad usage or configuration          6  recovery not confirmed
  3  FAIL`;

const firstWord = (args: string[]): string | undefined =>
  args.find((arg, index) => !/^--(json$|root(=|$))/.test(arg) && args[index - 1] !== '--root');

/** Loads only the command that `args` name, which keeps `abort` and `status` quick. Help and a typo need them all. */
export async function createProgram(args: string[] = []): Promise<Command> {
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
  const first = firstWord(args) ?? '';
  const needsAll =
    !['--version', '-V'].includes(first) && !Object.values(COMMANDS).some((group) => Object.hasOwn(group, first));
  for (const [heading, group] of Object.entries(COMMANDS)) {
    program.commandsGroup(heading);
    for (const [name, load] of Object.entries(group)) {
      if (needsAll || name === first) (await load()).declare(program.command(name));
    }
  }
  return program.commandsGroup('Help:').helpCommand(true);
}

/** No command means `status`, and a ticket alone means `dry-run`. */
export function withDefaultCommand(args: string[]): string[] {
  const first = firstWord(args);
  if (first === undefined) return ['status', ...args];
  return isTicket(first) ? ['dry-run', ...args] : args;
}
