import { expect, test } from 'vitest';
import { failover } from '../../src/claims/failover.js';
import { registryJsonSchema } from '../../src/registry/scaffold.js';
import type { TargetCard } from '../../src/shared/target.js';
import { typeOf } from '../../src/sources/source-kind.js';
import { SERVICE_PROBES } from '../../src/sources/source-kinds.js';

test.each(SERVICE_PROBES.map((kind) => [typeOf(kind), kind.isDirect === true] as const))(
  "the failover allows for another clock's dates exactly where a probe is not direct: %s",
  (service_probe_type, isDirect) => {
    const rules = failover.rules({ service_probe_type } as TargetCard);
    expect('service_clock_margin_seconds' in rules).toBe(!isDirect);
  },
);

test('every key of a target is described to editors', () => {
  const keys = Object.entries(registryJsonSchema().definitions!);
  expect(keys.map(([key]) => key)).toContain('resolve_sla_seconds');
  expect(keys.filter(([, schema]) => !(schema as { description?: string }).description)).toEqual([]);
});
