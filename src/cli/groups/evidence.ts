// This module declares the commands that work on the evidence. None of them needs an engine.

import type { Command } from 'commander';
import { lazy } from '../lazy.js';

export function addEvidenceCommands(program: Command): void {
  program
    .command('report')
    .summary('write the evidence report: what is proven, blind or untested')
    .description(
      'Writes one self-contained page with every target, its findings, its times against its SLAs and a timeline of ' +
        'each run. Without --out, html goes to smith-report.html, and json and md are printed. Dates are in UTC.',
    )
    .option('--since <date>', 'the first day to cover, such as 2027-01-01')
    .option('--until <date>', 'the last day to cover')
    .option('--quarter <quarter>', 'cover one calendar quarter, such as 2027-Q1')
    .option('--out <file>', 'where to write it, or - to print it')
    .option('--format <format>', 'html, json or md (default: as the name of --out ends, else html)')
    .addHelpText('after', '\nExamples:\n  smith report --quarter 2027-Q1 --out q1.html\n  smith report --format md')
    .action(lazy(() => import('../commands/report.js')));

  program
    .command('coverage')
    .summary('show which alert rules have been seen to fire')
    .description(
      "Lists every alerting rule of the registry's Prometheus servers as proven, stale, failed or never, with the most " +
        'severe unproven rules first. Exits 3 below --min, and 1 if a server cannot be read.',
    )
    .option('--prometheus <url>', 'list the rules of this server alone')
    .option('--min <percent>', 'the least share of the rules that must be proven')
    .addHelpText('after', '\nExamples:\n  smith coverage\n  smith coverage --min 80 --json')
    .action(lazy(() => import('../commands/coverage.js')));

  program
    .command('due')
    .summary('list the targets that need a run')
    .description('Lists enabled targets with no PASS of their present definition within retest_days. Exits 3 if any.')
    .addHelpText('after', "\nExample:\n  smith due --json | jq -r '.due[].id'")
    .action(lazy(() => import('../commands/due.js')));

  program
    .command('verify')
    .summary('check the audit chain and every record')
    .description(
      'Checks that the audit chain is whole, that every record matches its hash, that none is missing and that every ' +
        "verdict follows from its timeline. Prints the chain's head, and exits 3 on any damage.",
    )
    .option('--head <hash>', 'also check that a head kept elsewhere, such as in Slack, is in the chain')
    .addHelpText('after', '\nExample:\n  smith verify --head 3f9a1c07b2e4')
    .action(lazy(() => import('../commands/verify.js')));

  program
    .command('merge')
    .summary("resolve git's conflicts in the evidence, and lose none of it")
    .description(
      'Run it when a merge, rebase, cherry-pick or stash stops at the audit log, a record, a finding or KILL_SWITCH. It ' +
        'keeps both sides, fetches from git whatever the log names and lacks, and stages the result. It never commits. ' +
        'Exits 3 if damage is left, and 5 if a person has to choose.',
    )
    .option('--from <commit>', 'also take in the evidence of this branch, commit or stash')
    .option('--reason <text>', 'join the chain over lines that are gone for good, and say why')
    .option('--by <name>', 'who is merging (default: the OS user)')
    .addHelpText('after', '\nExample:\n  git pull --no-rebase || { smith merge && git commit --no-edit; }')
    .action(lazy(() => import('../commands/merge.js')));
}
