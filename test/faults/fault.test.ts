import { describe, expect, test } from 'vitest';
import { validateRoot } from '../../src/doctor/validation.js';
import { listFaults } from '../../src/faults/fault-kinds.js';
import { scriptsReader } from '../../src/faults/scripts/scripts-hash.js';
import { definitionHash } from '../../src/registry/definition.js';
import { registryJsonSchema } from '../../src/registry/scaffold.js';
import { cardOf } from '../../src/shared/target.js';
import { read, registryOf, rootWith, targetWith, type Typed } from '../registry/files.js';

const withFault = (fault: string, more: Typed = {}): Typed => ({
  inject: undefined,
  restore: undefined,
  fault,
  ...more,
});
const validate = (typed: Typed) => validateRoot(rootWith({ 'registry.yaml': registryOf(typed) }));
const problemsOf = (typed: Typed) =>
  validate(typed).problems.map(({ key, message, fix }) => `${key}: ${message} ${fix}`);

const FREEZE = '{ type: process, pid_file: /run/b.pid }';
const WORKLOAD = 'type: kubernetes, context: staging, namespace: edge, workload';

describe('a built-in fault in the registry', () => {
  test.each([
    ['{ type: Process, pid_file: /run/b.pid, via: { ssh: ops@b.internal:2222, sudo: yes } }', 'process-freeze'],
    ['{ type: process, pid_file: /run/b.pid, mode: STUTTER, pause_ms: "200" }', 'process-stutter'],
    ['{ type: haproxy, socket: /run/admin.sock, server: internal/b, mode: drain }', 'haproxy-drain'],
    ['{ type: network, protocol: UDP, port: 51820, peer: 10.0.0.0/8 }', 'network-drop'],
    ['{ type: network, protocol: tcp, port: 22, direction: out, via: { ssh: b.internal } }', 'network-drop'],
    [`{ ${WORKLOAD}: Deployment/internal }`, 'kubernetes-scale-down'],
    ['{ type: systemd, unit: wg-quick@internal.service }', 'systemd-stop'],
    ['{ type: docker, container: internal, name: pause-b }', 'pause-b'],
    ['{ type: disk, path: /run/internal, inodes_percent: 90 }', 'disk-inodes'],
    ['{ type: cpu, percent: 100 }', 'cpu-load'],
    ['{ type: memory, used_percent: 90 }', 'memory-fill'],
    ['{ type: file, path: /run/a, with: b, reload: { pid_file: /run/b.pid, signal: SIGUSR2 } }', 'file-swap'],
  ])('%s is sound, and its card shows only the name %s', (fault, name) => {
    expect(validate(withFault(fault))).toMatchObject({ targets: 1, problems: [], warnings: [] });
    const card = cardOf(targetWith(withFault(fault)));
    expect(card).toMatchObject({
      inject_action: name,
      restore_action: `undo-${name}`,
      fault_check_action: `check-${name}`,
    });
    expect(JSON.stringify(card)).not.toMatch(/\/run|internal|10\.0|51820/);
  });

  test.each<[Typed, RegExp]>([
    [withFault('{ type: proces, pid_file: a }'), /fault\.type.*one of process, haproxy, network, kubernetes/],
    [withFault('{ type: process, pidfile: a }'), /fault\.pidfile.*Did you mean pid_file/],
    [withFault('freeze'), /fault: .*a map whose type/],
    [withFault('{ type: process, pid_file: "a\\nverb=restore" }'), /pid_file.*on one line/],
    [withFault('{ type: process, pid_file: a, pause_ms: 50 }'), /pause_ms.*mode: stutter/],
    [withFault('{ type: process, pid_file: a, via: { ssh: -oProxyCommand=x } }'), /via\.ssh.*USER@HOST/],
    [withFault('{ type: haproxy, socket: a, server: "web/b; shutdown frontend web" }'), /BACKEND\/SERVER/],
    [withFault('{ type: haproxy, socket: "a!!exec:x", server: web/b }'), /socket.*HOST:PORT/],
    [withFault('{ type: network, protocol: tcp, port: 1, peer: "::1 accept" }'), /peer.*IP address/],
    [withFault('{ type: network, protocol: tcp, port: 22, via: { ssh: b } }'), /port.*cut the ssh/],
    [withFault(`{ ${WORKLOAD}: --all }`), /deployment\/NAME/],
    [withFault('{ type: systemd, unit: "*" }'), /unit.*one service/],
    [withFault('{ type: systemd, unit: network.target }'), /unit.*one service/],
    [withFault('{ type: disk, path: /srv }'), /used_percent.*or inodes_percent/],
    [withFault('{ type: disk, path: /srv, used_percent: 90, inodes_percent: 90 }'), /one level/],
    [withFault('{ type: disk, path: /srv, used_percent: 100 }'), /used_percent.*1 to 98/],
    [withFault('{ type: file, path: a, with: b, reload: { unit: c, signal: hup } }'), /reload.*one way/],
    [withFault('{ type: disk, path: /opt/vault/data/raft, used_percent: 90 }'), /fault\.path.*secrets manager/],
    [withFault('{ type: file, path: a, with: b, reload: { unit: vault } }'), /fault\.reload.*secrets manager/],
    [withFault(FREEZE, { host_independent: 'true' }), /host_independent.*no other host can undo it/],
    [withFault(FREEZE, { inject: '{ name: a, run: [a] }' }), /inject: .*beside fault.*Remove it/],
    [withFault(FREEZE, { fault_check: '{ name: a, run: [a] }' }), /fault_check: .*beside fault/],
    [{ restore: undefined }, /restore: This key is missing/],
    [{ inject: undefined, restore: undefined, falt: FREEZE }, /Did you mean fault/],
    [withFault('{ type: systemd, unit: vault.service }'), /fault\.unit.*secrets manager/],
    [withFault('{ type: docker, container: OpenBao-1 }'), /fault\.container.*secrets manager/],
    [withFault(`{ ${WORKLOAD}: sts/vault }`), /fault\.workload.*secrets manager/],
    [withFault('{ type: process, pid_file: /run/vault/main.pid }'), /fault\.pid_file.*secrets manager/],
    [withFault('{ type: haproxy, socket: a, server: vault/b }'), /fault\.server.*secrets manager/],
    [withFault('{ type: network, protocol: tcp, port: 8200, via: { ssh: vault-1.lan } }'), /via\.ssh.*secrets manager/],
  ])('%j has one problem, with its fix', (typed, problem) => {
    expect(problemsOf(typed)).toEqual([expect.stringMatching(problem)]);
  });

  test("an entry's own way to inject replaces a default of the other sort", () => {
    const actions = 'defaults: { inject: { name: a, run: [a] }, restore: { name: b, run: [b] } }\n';
    expect(read(actions + registryOf(withFault(FREEZE))).targets[0].inject.name).toBe('process-freeze');
    expect(read(`defaults: { fault: ${FREEZE} }\n${registryOf({})}`).targets[0].inject.name).toBe('stop');
  });

  test("the definition's hash follows the fault's keys, and not Smith's scripts", () => {
    const target = targetWith(withFault(FREEZE));
    const upgraded = { ...target, restore: { ...target.restore, run: ['newer'] } };
    expect(definitionHash(upgraded)).toBe(definitionHash(target));
    expect(definitionHash(targetWith(withFault(FREEZE.replace('b.pid', 'c.pid'))))).not.toBe(definitionHash(target));
  });

  test('a run rests on the file under `with`, and not on the one that it replaces', () => {
    const target = targetWith(withFault('{ type: file, path: app.conf, with: broken.conf }'));
    const digests = (files: Record<string, string>) => scriptsReader(rootWith(files))(target).shownDigests;
    const before = digests({ 'app.conf': 'a', 'broken.conf': 'b' });
    expect(digests({ 'app.conf': 'other', 'broken.conf': 'b' })).toEqual(before);
    expect(digests({ 'app.conf': 'a', 'broken.conf': 'other' })).not.toEqual(before);
  });

  test('the JSON Schema explains every key of every kind', () => {
    const schema = JSON.stringify(registryJsonSchema().definitions!.fault);
    for (const { type, keys } of listFaults()) {
      expect(schema).toContain(`"const":"${type}"`);
      for (const { key, description } of keys) {
        expect(description, key).not.toBe('');
        expect(schema).toContain(JSON.stringify(description));
      }
    }
  });
});
