import { expect, test } from 'vitest';
import { FAULT_KINDS } from '../../src/faults/fault-kinds.js';
import { faultFlags, testAdvice } from '../../src/rules/test-advice.js';

test.each([
  [
    'node_filesystem_avail_bytes / node_filesystem_size_bytes < 0.1 and node_filesystem_readonly == 0',
    'disk --set path=FOLDER --set used_percent=N',
  ],
  [
    'node_filesystem_files_free{fstype!=""} / node_filesystem_files < 0.1',
    'disk --set path=FOLDER --set inodes_percent=N',
  ],
  ['1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[2m])) > 0.9', 'cpu --set percent=N'],
  ['sum(rate(node_cpu_seconds_total{job="a", mode!="idle"}[2m])) > 7', 'cpu --set percent=N'],
  ['node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes < 0.1', 'memory --set used_percent=N'],
  [
    'probe_ssl_earliest_cert_expiry - time() < 86400',
    'file --set path=FILE --set with=EXPIRING_CERTIFICATE --set reload.pid_file=FILE',
  ],
  [
    'prometheus_config_last_reload_successful == 0',
    'file --set path=FILE --set with=BROKEN_FILE --set reload.pid_file=FILE',
  ],
  ['rate(node_cpu_seconds_total{mode="iowait"}[2m]) > 0.1', 'KIND'],
  ['absent(node_filesystem_avail_bytes)', 'KIND'],
  ['node_filesystem_avail_bytes < 1 and on (instance) node_memory_MemAvailable_bytes < 1', 'KIND'],
  ['up{job="node_filesystem_avail_bytes"} == 0', 'KIND'],
  ['not PromQL {', 'KIND'],
])('%s gets --fault %s', (expression, flags) => {
  expect(faultFlags(testAdvice({ expression, forSeconds: 0 }))).toBe(`--fault ${flags}`);
});

test('a long `for` is pointed out', () => {
  const noteFor = (forSeconds: number) => testAdvice({ expression: 'up == 0', forSeconds }).long_run;
  expect([noteFor(120), noteFor(1800)]).toEqual([null, expect.stringContaining('at least 30 minutes')]);
});

test('every suggested key is one of its kind', () => {
  for (const { schema, moves = [] } of FAULT_KINDS)
    for (const pair of moves.flatMap(({ set }) => set)) expect(schema.shape).toHaveProperty(pair.split(/[.=]/)[0]!);
});
