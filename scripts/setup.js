// This script installs and builds whatever is out of date, so that each npm script works in a fresh clone. It is plain
// JavaScript, because it runs before anything is installed.
import { execFileSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** @type {(path: string) => number} */
const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** @type {(...args: string[]) => void} */
const npm = (...args) => void execFileSync('npm', args, { stdio: ['ignore', 2, 2] });

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  console.error('Installing packages…');
  npm('ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund');
}

const sources = ['src', 'scripts'].flatMap((folder) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name)),
);
if ([...sources, 'package-lock.json'].some((path) => changedAt(path) > changedAt('dist/workflows.js'))) {
  console.error('Building…');
  npm('run', '--silent', 'build');
}
