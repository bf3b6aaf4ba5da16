// These tests run the kubernetes fault against a real API server and its controllers. With no nodes, no pod ever starts.
import { spawn } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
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
const scalingDown = (workload: string) => trial({ ...scaleDown, context: 'admin', workload }, place);
const get = (workload: string) => JSON.parse(kubectl(`get ${workload} -o json --show-managed-fields`));

function write(verb: string, object: object) {
  writeFileSync(join(home, 'object.json'), JSON.stringify(object));
  return kubectl(`${verb} -f ${home}/object.json`);
}

const APPLY = 'apply --server-side --field-manager=gitops';
const CLAIMS = [
  { metadata: { name: 'data' }, spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } } },
];
const pods = (app: string, image = 'none') => ({
  metadata: { labels: { app } },
  spec: { containers: [{ name: 'main', image }] },
});
const manifest = (kind: string, name: string, spec: object) => ({
  apiVersion: 'apps/v1',
  kind,
  metadata: { name },
  spec: {
    selector: { matchLabels: { app: name } },
    template: pods(name),
    ...(kind === 'StatefulSet' && { podManagementPolicy: 'Parallel' }),
    ...spec,
  },
});
const settled = (workload: string) =>
  until(`the controllers to catch up with ${workload}`, () => {
    const { metadata, spec, status } = get(workload);
    return status.observedGeneration === metadata.generation && status.replicas >= spec.replicas;
  });

const three = (name: string) => manifest('Deployment', name, { replicas: 3 });

/** Applies a deployment of three, and takes one away. */
async function underFault(name: string) {
  write(APPLY, three(name));
  await settled(`deploy/${name}`);
  const one = scalingDown(`deploy/${name}`);
  expect(await one.inject()).toBe('done');
  return one;
}

/** Who owns which fields. The controllers' own entries follow the status. */
const ownersOf = ({ metadata }) =>
  (metadata.managedFields ?? []).filter(({ manager }) => manager !== 'kube-controller-manager');

/** Every object of the namespace but its events. A pod that was taken away comes back as a new one, so pods have no id. */
function picture() {
  const { items } = JSON.parse(kubectl(`get ${kinds} -o json --show-managed-fields`));
  return items
    .map((object) => {
      if (object.kind === 'Pod') return `Pod ${JSON.stringify(object.metadata.labels)}`;
      const metadata = { ...object.metadata, resourceVersion: null, generation: null, managedFields: ownersOf(object) };
      return JSON.stringify({ ...object, metadata, status: null }, null, 1);
    })
    .sort();
}
let kinds: string;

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
    'current-context': 'admin',
    contexts: users.map(([name]) => ({ name, context: { cluster: 'lab', user: name } })),
  };
  writeFileSync(KUBECONFIG, JSON.stringify(config));
  const servers = [
    `etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls=${store} --advertise-client-urls=${store} --listen-peer-urls=${peers}`,
    `kube-apiserver --etcd-servers=${store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port=${port}
      --cert-dir=certs --token-auth-file=tokens.csv --authorization-mode=RBAC --endpoint-reconciler-type=none
      --service-account-key-file=key.pem --service-account-signing-key-file=key.pem --service-account-issuer=lab
      --service-cluster-ip-range=10.96.0.0/24`,
  ].map(serve);
  return () => servers.forEach((server) => server.kill('SIGKILL'));
}

function serve(line: string) {
  const [program, ...args] = line.split(/\s+/);
  return spawn(program, args, { cwd: home, stdio: 'ignore' });
}

describe.skipIf(!has('etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl'))('the kubernetes fault', () => {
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
  beforeAll(() => {
    kubectl('create serviceaccount default');
    kinds = kubectl('api-resources --namespaced --verbs=list -o name')
      .split('\n')
      .filter((kind) => kind && !kind.startsWith('events'))
      .join();
    const controllers = serve(`kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0
      --controllers=deployment,replicaset,statefulset,garbagecollector,pvc-protection`);
    return () => controllers.kill('SIGKILL');
  });
  beforeEach(async () => {
    scale(5);
    await until('five pods', () => gateway().status.replicas === 5);
  });

  keepsTheContract({
    fault: () => scaleDown,
    place: () => place,
    isBroken: () => replicas() !== 5,
    picture,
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
    expect(JSON.stringify(get('deployment/gateway'))).not.toContain('smith-fault');
  });

  test("a host that lacks the run's note restores from the label, owners and all", async () => {
    const before = picture();
    const one = trial(scaleDown, place);
    expect(await one.inject()).toBe('done');
    one.processes().forEach(end);
    sh(['find', one.folder, '-type', 'f', '-delete']);
    expect([await one.check(), await one.restore(), replicas()]).toEqual(['present', 'done', 5]);
    await expect.poll(picture, { timeout: 30_000 }).toEqual(before);
  });

  describe('field owners', () => {
    const ownersOfCount = (name: string) =>
      ownersOf(get(`deploy/${name}`)).flatMap(({ manager, fieldsV1 }) =>
        fieldsV1['f:spec']?.['f:replicas'] ? manager : [],
      );

    test.each([
      ['applied', ['gitops'], () => {}],
      ['shared', ['gitops', 'other'], () => write('apply --server-side --field-manager=other', three('shared'))],
      ['autoscaled', ['kubectl'], () => kubectl('scale deploy/autoscaled --replicas=4')],
      [
        'unowned',
        [],
        () =>
          kubectl(
            'patch deploy/unowned --type=json -p [{"op":"remove","path":"/metadata/managedFields/0/fieldsV1/f:spec/f:replicas"}]',
          ),
      ],
      ['untracked', [], () => kubectl('patch deploy/untracked --type=merge -p {"metadata":{"managedFields":[{}]}}')],
    ])('of a count that is %s are as they were', async (name, owners, arrange) => {
      write(APPLY, three(name));
      await settled(`deploy/${name}`);
      arrange();
      expect(ownersOfCount(name).sort()).toEqual(owners);
      const before = get(`deploy/${name}`);
      const one = scalingDown(`deploy/${name}`);
      expect([await one.inject(), await one.restore()]).toEqual(['done', 'done']);
      const after = get(`deploy/${name}`);
      expect([after.spec, after.metadata.labels, ownersOf(after)]).toEqual([before.spec, undefined, ownersOf(before)]);
    });

    test('keep what changed under the fault, and a server-side apply then changes the count', async () => {
      const one = await underFault('busy');
      write('apply --server-side --field-manager=another', { ...three('busy'), spec: { minReadySeconds: 1 } });
      expect([await one.restore(), ownersOfCount('busy')]).toEqual(['done', ['gitops']]);
      expect(
        ownersOf(get('deploy/busy'))
          .map(({ manager }) => manager)
          .sort(),
      ).toEqual(['another', 'gitops']);
      write(APPLY, manifest('Deployment', 'busy', { replicas: 2 }));
      expect(get('deploy/busy').spec.replicas).toBe(2);
    });

    test('can end the fault with a forced apply, as a GitOps controller does', async () => {
      const one = await underFault('synced');
      write(`${APPLY} --force-conflicts`, three('synced'));
      expect([await one.check(), await one.restore(), ownersOfCount('synced')]).toEqual(['absent', 'done', ['gitops']]);
      expect(JSON.stringify(get('deploy/synced'))).not.toContain('smith-fault');
    });

    test('come back though a restore was cut short after the count', async () => {
      const one = await underFault('halfway');
      kubectl('patch deploy/halfway --field-manager=smith-fault -p {"spec":{"replicas":3}}');
      expect([await one.restore(), ownersOfCount('halfway')]).toEqual(['done', ['gitops']]);
    });

    test('do not take the count back from somebody who set it under the fault', async () => {
      const one = await underFault('taken');
      kubectl('scale deploy/taken --replicas=1');
      expect([await one.restore(), ownersOfCount('taken')]).toEqual(['done', ['kubectl']]);
    });
  });

  test('a stateful set that deletes claims when it is scaled is refused, and one that keeps them loses none', async () => {
    const store = (whenScaled: string) =>
      manifest('StatefulSet', 'store', {
        replicas: 2,
        volumeClaimTemplates: CLAIMS,
        persistentVolumeClaimRetentionPolicy: { whenScaled, whenDeleted: 'Delete' },
      });
    write(APPLY, store('Delete'));
    await settled('sts/store');
    expect([await scalingDown('sts/store').inject(), get('sts/store').spec.replicas]).toEqual([
      expect.stringContaining('whenScaled to Retain'),
      2,
    ]);
    write(APPLY, store('Retain'));
    await settled('sts/store');
    const before = picture();
    expect(before.join()).toContain('data-store-1');
    const one = scalingDown('sts/store');
    expect(await one.inject()).toBe('done');
    await until('the pod to go', () => kubectl('get pod/store-1 --ignore-not-found') === '');
    expect(await one.restore()).toBe('done');
    await expect.poll(picture, { timeout: 30_000 }).toEqual(before);
  });

  test.each([
    ['stuck', 'Deployment', {}, 'rollout is unfinished'],
    ['manual', 'StatefulSet', { updateStrategy: { type: 'OnDelete' } }, 'rollout is unfinished'],
    ['paused', 'Deployment', { paused: true }, 'done'],
    ['held', 'StatefulSet', { updateStrategy: { rollingUpdate: { partition: 2 } } }, 'done'],
  ])(
    'where a new version of a %s %s has not reached every pod, it is refused only if a pod could come back as another',
    async (name, kind, spec, answer) => {
      write(APPLY, manifest(kind, name, { replicas: 2, ...spec, paused: undefined }));
      await settled(`${kind}/${name}`);
      write(APPLY, manifest(kind, name, { replicas: 2, template: pods(name, 'next'), ...spec }));
      await settled(`${kind}/${name}`);
      await expect.poll(scalingDown(`${kind}/${name}`).examine, { timeout: 30_000 }).toContain(answer);
    },
  );

  test('a workload that the cluster would admit with fewer replicas, but not as it is, is refused', async () => {
    write(APPLY, manifest('Deployment', 'capped', { replicas: 3 }));
    await settled('deploy/capped');
    const one = scalingDown('deploy/capped');
    expect(await one.examine()).toBe('done');
    const named = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'cap' } };
    const rule = {
      apiGroups: ['apps'],
      apiVersions: ['v1'],
      operations: ['UPDATE'],
      resources: ['deployments'],
      resourceNames: ['capped'],
    };
    write('create', {
      ...named,
      kind: 'ValidatingAdmissionPolicy',
      spec: { matchConstraints: { resourceRules: [rule] }, validations: [{ expression: 'object.spec.replicas <= 2' }] },
    });
    write('create', {
      ...named,
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: 'cap', validationActions: ['Deny'] },
    });
    await expect.poll(one.examine, { timeout: 30_000 }).toContain('could not be scaled back');
  });

  test('a workload that is not found is not restored, nor is a copy with the lowered count, and the restore can be tried again', async () => {
    const one = await underFault('lost');
    kubectl('delete deploy/lost');
    expect([await one.restore(), await one.check()]).toEqual([expect.stringContaining('not found'), 'unknown']);
    write(APPLY, manifest('Deployment', 'lost', { replicas: 2 }));
    expect([await one.restore(), get('deploy/lost').spec.replicas]).toEqual([expect.stringContaining('replaced'), 2]);
    kubectl('scale deploy/lost --replicas=4');
    expect([await one.restore(), await one.check(), get('deploy/lost').spec.replicas]).toEqual(['done', 'absent', 4]);
    kubectl('delete deploy/lost');
    expect(await one.restore()).toBe('done');
  });

  test('a workload that is made again from a backup taken under the fault is restored by its label', async () => {
    const one = await underFault('saved');
    write('replace --force', JSON.parse(kubectl('get deploy/saved -o json')));
    expect([await one.restore(), get('deploy/saved').spec.replicas]).toEqual(['done', 3]);
  });

  test('a namesake at another address is not taken for the workload', async () => {
    write(APPLY, manifest('Deployment', 'twin', { replicas: 3 }));
    await settled('deploy/twin');
    const [file, config] = [join(home, 'moved'), readFileSync(KUBECONFIG, 'utf8')];
    writeFileSync(file, config);
    const one = trial(
      { ...scaleDown, context: 'admin', workload: 'deploy/twin' },
      { home, env: { ...place.env, KUBECONFIG: file } },
    );
    expect(await one.inject()).toBe('done');
    write('replace --force', manifest('Deployment', 'twin', { replicas: 3 }));
    writeFileSync(
      file,
      config.replace(/:\d+"/, (port) => port.replace('"', '/"')),
    );
    expect(await one.restore()).toContain('another cluster');
  });

  test('a fault that release 0.2.0 left is restored from its label and its note', async () => {
    const one = trial(scaleDown, place);
    const run = sh(['sh', '-c', `printf %s "$(basename ${one.folder})" | cksum | tr ' ' _`]).trim();
    kubectl(`patch deploy/gateway -p {"metadata":{"labels":{"smith-fault":"5.4.${run}"}},"spec":{"replicas":4}}`);
    writeFileSync(join(one.folder, 'fault.note'), '5\n');
    expect([await one.check(), await one.restore(), replicas()]).toEqual(['present', 'done', 5]);
    expect(gateway().metadata.labels).toEqual({ app: 'gateway' });
  });
});
