import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, beforeEach, expect } from 'vitest';
import { parse } from 'yaml';
import type { Lab } from '../../../examples/lab/lab.js';
import type { RunRecord } from '../../../src/evidence/record.js';
import { Installation } from '../../support/installation.js';
import { until } from '../../support/wait.js';

export const PROXY_PROGRAMS = ['haproxy', 'prometheus', 'prometheus-alertmanager', 'prometheus-node-exporter', 'socat'];
export const MESH_PROGRAMS = [...PROXY_PROGRAMS, 'curl', 'wireguard-go', 'wg', 'nft', 'ssh', 'sshd'];

/** Starts a lab, a server and a worker for the tests of one `describe`, each of which must leave every node up. */
export function operate(startLab: () => Promise<Lab>) {
  const operator = {
    lab: undefined as unknown as Lab,
    smith: undefined as unknown as Installation,

    async run(target: string) {
      const { code, stdout, stderr } = await operator.smith.cli('run', target, '--yes', '--json');
      expect(stdout, stderr).toContain('"verdict"');
      return { code, record: JSON.parse(stdout) as RunRecord };
    },

    findingOf({ finding_id }: RunRecord) {
      const text = readFileSync(join(operator.lab.root, 'findings', `${finding_id}.md`), 'utf8');
      const [, frontMatter, ...body] = text.split(/^---$/m);
      return { ...parse(frontMatter), body: body.join('') };
    },
  };

  beforeAll(async () => {
    operator.lab = await startLab();
    return () => operator.lab.stop();
  });

  beforeAll(async () => {
    operator.smith = await Installation.create({ root: operator.lab.root });
    await operator.smith.up();
    return () => operator.smith.close();
  });

  const untilHealthy = async () => void (await until('every node up, and no alert', () => operator.lab.isHealthy()));
  beforeEach(untilHealthy);
  afterEach(untilHealthy);
  return operator;
}
