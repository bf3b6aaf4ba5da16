#!/usr/bin/env node
import { Command } from 'commander';

await new Command('smith').option('--root <dir>').option('--json').parseAsync();
