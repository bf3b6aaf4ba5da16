import { afterEach, describe, expect, it, vi } from 'vitest';
import validate from '../../src/cli/commands/validate.js';
import { validateRoot } from '../../src/doctor/validation.js';
import { unsetVariables } from '../../src/faults/program-check.js';
import { registryOf, rootWith, targetWith, type Typed } from '../registry/files.js';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

function warnedKeys(changes: Typed) {
  const { problems, warnings } = validateRoot(rootWith({ 'registry.yaml': registryOf(changes) }));
  expect(problems).toEqual([]);
  return warnings.map(({ key }) => key.replace('targets[0].', ''));
}

const restoring = (...run: string[]) => ({ restore: JSON.stringify({ name: 'undo', run }) });

it('a warning has a line, quotes no value, and leaves the registry valid', () => {
  const root = rootWith({ 'registry.yaml': registryOf(restoring('rm', '${PWD}/hunter2')) });
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  expect(validate({ root: root.dir, json: true })).toBe(0);
  const printed = String(write.mock.calls[0]?.[0]);
  expect(JSON.parse(printed)).toMatchObject({ valid: true, problems: [], warnings: [{ line: 11 }] });
  expect(printed).not.toContain('hunter2');
});

it('names the variables of actions and commands that are unset or empty', () => {
  vi.stubEnv('LAB_SET', 'x').stubEnv('LAB_EMPTY', '').stubEnv('LAB_UNSET', undefined);
  const changes = {
    inject: '{name: stop, run: [./stop], env: [LAB_SET, SMITH_FAULT_TTL_SECONDS]}',
    restore: '{name: start, run: [./start], env: [LAB_SET, LAB_UNSET]}',
    alert_source: '[{type: snapshot}, {type: command, run: [./alerts], env: [LAB_EMPTY]}]',
  };
  expect(warnedKeys(changes)).toEqual(['restore.env', 'alert_source[1].env']);
  expect(unsetVariables(targetWith(changes)).sort()).toEqual(['LAB_EMPTY', 'LAB_UNSET']);
});

describe('a placeholder', () => {
  it.each([
    [2, ['rm', '-f', '${PWD}/fault']],
    [1, ['rm', '$HOME/fault']],
    [1, ['rm', '$dir/fault']],
    [0, ['~/bin/undo']],
    [1, ['kubectl', '--kubeconfig=~/.kube/config']],
    [2, ['kill', '-CONT', '$(cat node.pid)']],
    [2, ['curl', '-H', 'Authorization: Bearer $TOKEN']],
    [2, ['bash', './undo.sh', '$NODE']],
    [4, ['sh', '-c', 'rm -f "$1"', 'sh', '$HOME/fault']],
  ])('is warned of at argument %i of %j', (index, run) => {
    expect(warnedKeys(restoring(...run))).toEqual([`restore.run[${index}]`]);
  });

  it.each([
    [['sh', '-c', 'rm -f "${PWD}/fault" ~/fault']],
    [['/bin/bash', '-o', 'pipefail', '-euc', 'kill -CONT $(cat "$HOME/pid")']],
    [['sudo', 'docker', 'exec', 'edge', 'sh', '-c', '--', 'kill -CONT $PID']],
    [['ssh', '-i', '~/.ssh/lab', 'edge', 'rm', '$HOME/fault']],
    [['node', '-e', 'console.log(`${1}`)']],
    [['awk', '{ print $NF }', 'state']],
    [['grep', '-q', '^up$', 'state~']],
  ])('is not seen in %j', (run) => {
    expect(warnedKeys(restoring(...run))).toEqual([]);
  });

  it('is warned of in URLs and paths, and not in prose or a query', () => {
    expect(
      warnedKeys({
        hypothesis: 'Losing $HOME costs nothing.',
        snapshot_source: '{type: file, path: ~/health.json}',
        probe: `{type: prometheus, url: "http://127.0.0.1/?$filter=a", query: 'label_replace(up, "a", "\${1}", "b", "(.*)")'}`,
        service_probe: '{type: http, url: "http://127.0.0.1/${STAGE}/health", ca_file: $HOME/ca.pem}',
      }).sort(),
    ).toEqual(['service_probe.ca_file', 'service_probe.url', 'snapshot_source.path']);
  });
});

it.each([
  ['{cron: "0 3 * * *"}', {}, true],
  ['{cron: "0 17 * * *"}', {}, true],
  ['{cron: "* * * * sat,sun"}', {}, true],
  ['{cron: "@daily"}', {}, true],
  ['{cron: "0 10 * * tue", timezone: Europe/Berlin}', {}, true],
  ['{cron: "30 13 * 1 *", timezone: UTC}', {}, true],
  ['{cron: "0 10 * * tue"}', { business_hours: '{start: "22:00", end: "06:00"}' }, true],
  ['{cron: "0 9 * * tue"}', {}, false],
  ['{cron: "0 3,16 * * *"}', {}, false],
  ['{cron: "0 10 1 * sun"}', {}, false],
  ['{cron: "30 13 * * *", timezone: UTC}', {}, false],
  ['{cron: "0 2 * * sat", timezone: Asia/Tokyo}', {}, false],
  ['{cron: "0 3 * * sat"}', { business_hours: '{start: "22:00", end: "06:00"}' }, false],
  ['{cron: "0 3 * * *"}', { business_hours_only: 'false' }, false],
])('the schedule %s with %j can never run: %s', (schedule, changes, never) => {
  expect(warnedKeys({ schedule, ...changes })).toEqual(never ? ['schedule.cron'] : []);
});
