import { spawn } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { keepsTheContract } from './contract.js';
import { end, scratchHome, sh, trial } from './trial.js';

const home = scratchHome();
const KUBECONFIG = join(home, 'kubeconfig');
const place = { home, env: { KUBECONFIG, HOME: home } };
const scaleDown = { type: 'kubernetes', context: 'smith', namespace: 'default', workload: 'deployment/gateway' };
const USERS = { admin: 'system:masters', smith: 'editors', reader: 'readers' };

const kubectl = (line: string) =>
  sh(['kubectl', `--kubeconfig=${KUBECONFIG}`, `--cache-dir=${home}/cache`, '--context=admin', ...line.split(' ')]);
const gateway = () => JSON.parse(kubectl('get deployment/gateway -o json'));
const replicas = () => gateway().spec.replicas;
const scale = (count: number) => kubectl(`scale deployment/gateway --replicas=${count}`);

async function startCluster() {
  const [store, peers, port] = [
    `http://127.0.0.1:${await reservePort()}`,
    `http://127.0.0.1:${await reservePort()}`,
    await reservePort(),
  ];
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const users = Object.entries(USERS);
  writeFileSync(join(home, 'key.pem'), privateKey.export({ type: 'sec1', format: 'pem' }));
  writeFileSync(join(home, 'tokens.csv'), users.map(([name, group]) => `${name},${name},${name},${group}\n`).join(''));
  const cluster = { server: `https://127.0.0.1:${port}`, 'certificate-authority': 'certs/apiserver.crt' };
  const config = {
    clusters: [{ name: 'lab', cluster }],
    users: users.map(([name]) => ({ name, user: { token: name } })),
    contexts: users.map(([name]) => ({ name, context: { cluster: 'lab', user: name } })),
  };
  writeFileSync(KUBECONFIG, JSON.stringify(config));
  const servers = [
    `etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls=${store} --advertise-client-urls=${store} --listen-peer-urls=${peers}`,
    `kube-apiserver --etcd-servers=${store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port=${port}
      --cert-dir=certs --token-auth-file=tokens.csv --authorization-mode=RBAC --endpoint-reconciler-type=none
      --service-account-key-file=key.pem --service-account-signing-key-file=key.pem --service-account-issuer=lab
      --service-cluster-ip-range=10.96.0.0/24`,
  ].map((line) => {
    const [program, ...args] = line.split(/\s+/);
    return spawn(program, args, { cwd: home, stdio: 'ignore' });
  });
  return () => servers.forEach((server) => server.kill('SIGKILL'));
}

describe.skipIf(!has('etcd', 'kube-apiserver', 'kubectl'))('the kubernetes fault, on a real API server', () => {
  beforeAll(startCluster);
  beforeAll(async () => {
    await until('the API server', () => kubectl('create deployment gateway --image=none --replicas=5'), 150_000);
    await until('its own roles', () => kubectl('get --raw=/readyz'));
    for (const [user, verbs] of Object.entries({ smith: 'get,patch', reader: 'get' })) {
      kubectl(`create role ${user} --verb=${verbs} --resource=deployments --resource-name=gateway`);
      kubectl(`create rolebinding ${user} --role=${user} --user=${user}`);
      await until(`${user} to have its rights`, () => kubectl(`--context=${user} get deployment/gateway`));
    }
  });
  beforeEach(() => void scale(5));

  keepsTheContract({
    fault: () => scaleDown,
    place: () => place,
    isBroken: () => replicas() !== 5,
    unseeable: () => ({ fault: { context: 'none' } }),
  });

  test('it takes away as many as asked, and gives back the count and the labels that it found', async () => {
    const before = gateway();
    const one = trial({ ...scaleDown, remove: 3 }, place);
    expect([await one.inject(), replicas(), await one.restore()]).toEqual(['done', 2, 'done']);
    expect([gateway().spec, gateway().metadata.labels]).toEqual([before.spec, before.metadata.labels]);
  });

  test.each([
    [{ remove: 5 }, 'leave no replica'],
    [{ context: 'reader' }, 'may not patch'],
    [{ context: 'admin', workload: 'sts/gateway' }, 'no such workload'],
  ])('after an inject that refuses %j, the restore leaves a deployment of 5 at 5', async (keys, problem) => {
    const one = trial({ ...scaleDown, ...keys }, place);
    expect([await one.inject(), await one.restore(), replicas()]).toEqual([
      expect.stringContaining(problem),
      'done',
      5,
    ]);
  });

  test.each([
    ['scale deployment/gateway --replicas=8', 8],
    ['label deployment/gateway smith-fault-', 5],
  ])('after "%s" during the fault, the restore ends at %i', async (change, count) => {
    const one = trial(scaleDown, place);
    expect(await one.inject()).toBe('done');
    kubectl(change);
    expect([await one.restore(), await one.check(), replicas()]).toEqual(['done', 'absent', count]);
    expect(gateway().metadata.labels).toEqual({ app: 'gateway' });
  });

  test("a host that lacks the run's note restores from the label", async () => {
    const one = trial(scaleDown, place);
    expect(await one.inject()).toBe('done');
    one.processes().forEach(end);
    sh(['find', one.folder, '-type', 'f', '-delete']);
    expect([await one.check(), await one.restore(), replicas()]).toEqual(['present', 'done', 5]);
  });
});
