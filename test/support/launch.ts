import { spawn } from 'node:child_process';
import { resolve } from 'node:path';

interface LaunchOptions {
  /** The `smith` to run. By default, this checkout's build. */
  script?: string;
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

/** Runs `smith` in a process group of its own, as a shell would, with none of this user's settings for it. */
export function launch(args: string[], { script = resolve('dist/smith.js'), cwd, env }: LaunchOptions = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(TEMPORAL|SLACK|LINEAR|SMITH(?!_TEMPORAL_CLI|_CACHE_DIR))_/.test(name),
  );
  const child = spawn(process.execPath, [script, ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), ...env },
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const text = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (chunk) => (text.stdout += chunk));
  child.stderr.setEncoding('utf8').on('data', (chunk) => (text.stderr += chunk));
  const ended = new Promise<{ code: number | null } & typeof text>((done) =>
    child.once('close', (code) => done({ code, ...text })),
  );
  return { child, ended, output: () => text.stdout + text.stderr };
}
