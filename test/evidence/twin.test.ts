import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import validate from '../../src/cli/commands/validate.js';
import { mergeEvidence } from '../../src/merge/merge-files.js';
import { addProd } from './prod.js';
import { addRun, baseRecord, call, edit, scratchRoot } from './scratch.js';

function rootWith(prod = {}) {
  const root = scratchRoot('proxy');
  const gate = addProd(root, prod);
  const warnings = () => call(validate, root).json.warnings.map(({ key, message }) => `${key}: ${message}`);
  return { root, gate, warnings };
}

const alertmanager = { type: 'alertmanager', url: 'http://127.0.0.1:9093', match: { alertname: 'NodeDown' } };
const block = { name: 'block-port', run: ['./firewall.sh', 'block'] };

test.each([
  [{}, undefined],
  [{ inject: { name: 'stop-prod-node-7', run: ['./prod/node.sh', 'stop', 'fra'] }, probe: 'prod-node-7' }, undefined],
  [{ inject: { name: 'take-out', run: ['./node.sh', 'stop', 'c'] } }, undefined],
  [{ alert_source: [{ type: 'snapshot' }, alertmanager] }, undefined],
  [{ inject: block }, 'another fault,'],
  [{ inject: block, probe: 'firewall', alert_source: alertmanager }, 'another fault, probe and alert,'],
])('the gate and validate say whether a twin is like its prod target (%#)', async (prod, words) => {
  const { root, gate, warnings } = rootWith(prod);
  await addRun(root, 'proxy', 1);
  expect(gate().passed).toBe(true);
  expect(gate().warning).toEqual(words && expect.stringContaining(words));
  expect(warnings()).toEqual(words ? [expect.stringMatching(`staging_twin: .*${words}`)] : []);
});

test('both warn of a PASS that names no definition, or is old, until there is a fresh one', async () => {
  const { root, gate, warnings } = rootWith();
  const said = () => [gate().warning, ...warnings()];
  const old = { ...baseRecord('proxy'), timestamp: '2020-01-05T15:00:00Z' };
  writeFileSync(join(root.runs, '2020-01-05-proxy.json'), JSON.stringify(old));
  expect(said()).toEqual(Array(2).fill(expect.stringContaining('2020-01-05 does not say which definition')));
  await addRun(root, 'proxy', 200);
  expect(said()).toEqual(Array(2).fill(expect.stringContaining('200 days old')));
  await addRun(root, 'proxy', 1);
  expect(said()).toEqual([undefined]);
});

test('a join over a removed FAIL does not let an earlier PASS unlock prod', async () => {
  const { root, gate } = rootWith({ staging_pass_max_age_days: 30 });
  await addRun(root, 'proxy', 3);
  rmSync(await addRun(root, 'proxy', 2, { alertedAfter: null }));
  edit(root.audit, (text) => text.replace(/^.*"FAIL".*\n/m, ''));
  expect(await mergeEvidence(root, { by: 'ana', reason: 'Lost.' })).toMatchObject({ joined: 1 });
  expect(gate()).toMatchObject({ passed: false, detail: expect.stringContaining('Audit lines are missing') });
  await addRun(root, 'proxy', 1);
  expect(gate()).toEqual({ passed: true, detail: expect.any(String) });
});
