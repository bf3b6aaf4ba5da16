import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { callJson, home, startProgram } from '../../sources/support.js';
import { reservePort } from '../../support/ports.js';
import { findProgram } from '../../support/programs.js';
import { until } from '../../support/wait.js';

const NOBODY = 65534;

async function startMonitoring(program: string, config: object, args: string[]) {
  const address = `127.0.0.1:${await reservePort()}`;
  writeFileSync(join(home, `${program}.yml`), JSON.stringify(config));
  const stop = startProgram(program, [`--config.file=${program}.yml`, `--web.listen-address=${address}`, ...args]);
  const url = `http://${address}`;
  return { url, stop, ready: () => until(program, async () => (await fetch(`${url}/-/ready`)).ok) };
}

export const startPrometheus = (config: object, ...args: string[]) =>
  startMonitoring('prometheus', config, ['--storage.tsdb.path=tsdb', ...args]);

export const startAlertmanager = (config: object) =>
  startMonitoring('prometheus-alertmanager', config, ['--storage.path=silences', '--cluster.listen-address=']);

/** OpenSearch writes into its own folder and refuses to run as root, so it gets a scratch folder and another user. */
export async function startOpenSearch() {
  const program = findProgram('opensearch')!;
  const installed = dirname(dirname(realpathSync(program)));
  const scratch = join(home, 'opensearch');
  for (const name of ['plugins', 'extensions', 'logs', 'data']) mkdirSync(join(scratch, name), { recursive: true });
  for (const name of ['bin', 'config']) cpSync(join(installed, name), join(scratch, name), { recursive: true });
  for (const name of readdirSync(installed).filter((name) => !existsSync(join(scratch, name)))) {
    symlinkSync(join(installed, name), join(scratch, name));
  }
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) execFileSync('chown', ['-hR', `${NOBODY}:${NOBODY}`, scratch]);
  chmodSync(home, 0o755);

  const port = await reservePort();
  const settings = {
    'discovery.type': 'single-node',
    'network.host': '127.0.0.1',
    'http.port': port,
    'transport.port': await reservePort(),
    'cluster.routing.allocation.disk.threshold_enabled': false,
  };
  const java = join(dirname(program), '../lib/jvm');
  const env = {
    PATH: process.env.PATH,
    OPENSEARCH_JAVA_HOME: existsSync(java) ? java : process.env.JAVA_HOME,
    OPENSEARCH_JAVA_OPTS: '-Xms512m -Xmx512m -XX:TieredStopAtLevel=1',
    OPENSEARCH_TMPDIR: join(scratch, 'logs'),
  };
  const args = Object.entries(settings).map(([name, value]) => `-E${name}=${value}`);
  const stop = startProgram(join(scratch, 'bin/opensearch'), args, { cwd: scratch, env, ...user });
  const url = `http://127.0.0.1:${port}`;
  const health = () => callJson('GET', `${url}/_cluster/health?wait_for_status=yellow`).then(() => true);
  return { url, stop, ready: () => until('OpenSearch', health, 170_000) };
}
