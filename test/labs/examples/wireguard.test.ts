import { describe, expect, test } from 'vitest';
import { startLab } from '../../../examples/wireguard/lab.js';
import { has, hasNamespaces } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { MESH_PROGRAMS, operate } from '../support/operator.js';

describe.skipIf(!hasNamespaces() || !has(...MESH_PROGRAMS))('on a real WireGuard mesh', () => {
  const operator = operate(startLab);
  const greeting = async (port: number) => (await fetch(operator.lab.url(port))).text();

  test('dropping a redundant node is a PASS', async () => {
    const portalIsOnEast = async () => (await greeting(8080)).includes('east');
    await until('the portal to be routed through the node that will be dropped', portalIsOnEast);
    const { code, record } = await operator.run('mesh-redundant-node');
    expect(record, record.reasons.join(' ')).toMatchObject({
      verdict: 'PASS',
      failover: { claimed: true, held: true },
      restore_confirmed: true,
    });
    expect(code).toBe(0);
    await until('the route to move back', portalIsOnEast);
  });

  test('dropping a single point of failure gives a finding for niobe and switch', async () => {
    const { code, record } = await operator.run('mesh-single-point');
    expect(record).toMatchObject({
      verdict: 'ABORTED',
      abort_reason: 'blast_radius_exceeded',
      restore_confirmed: true,
    });
    expect(operator.findingOf(record)).toMatchObject({ severity: 'critical', suggested_next: ['niobe', 'switch'] });
    expect(code).toBe(4);
    expect(await greeting(8081)).toContain('west');
  });
});
