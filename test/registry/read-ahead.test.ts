import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { syntheticRegistry } from '../../bench/synthetic-run.js';
import { fromRoot } from '../../src/platform/root.js';
import { readRegistryAhead } from '../../src/registry/read-ahead.js';
import { describeProblems, loadRegistry, registryLoader } from '../../src/registry/registry.js';
import { checkGates } from '../../src/run/preflight.js';
import { scratchRoot } from '../evidence/scratch.js';

const large = (prefix: string) => syntheticRegistry(Array.from({ length: 260 }, (_, index) => `${prefix}-${index}`));

test.each([
  ['bad entries', `${large('a').replace('env: staging', 'env: stagging')}  - id: a-7\n`, /registry\.yaml:5\b/],
  ['bad syntax', `${large('b')}\tid: x\n`, /registry\.yaml:4683\b.*tabs/],
])('a large registry with %s reads the same when it is parsed aside', async (_, text, problem) => {
  const root = scratchRoot();
  writeFileSync(root.registry, text);
  await readRegistryAhead(root);
  expect(registryLoader.holds(Buffer.from(text))).toBe(true);
  expect(loadRegistry(root)).toStrictEqual(registryLoader.parse(fromRoot(root, root.registry), Buffer.from(text)));
  expect(describeProblems(loadRegistry(root))[0]).toMatch(problem);
});

test('other work goes on while the gates wait for a large registry, and they see an edit made meanwhile', async () => {
  const root = scratchRoot();
  const [before, after] = [large('c'), large('c').replace('enabled: true', 'enabled: false')];
  writeFileSync(root.registry, before);
  const keep = vi.spyOn(registryLoader, 'keep');
  onTestFinished(() => keep.mockRestore());
  const checks = ['c-0', 'd-0'].map((id) => checkGates(root, id, { live: false, findObstacle: () => null }));

  await new Promise(setImmediate);
  expect(registryLoader.holds(Buffer.from(before))).toBe(false);
  writeFileSync(root.registry, after);

  expect((await Promise.all(checks)).map(({ preflight }) => preflight.refusal?.reason)).toEqual([
    expect.stringContaining('c-0 is not enabled'),
    expect.stringContaining('d-0 is not in the registry'),
  ]);
  // Each version was parsed once, and neither in this process.
  expect(keep.mock.calls.map(([bytes]) => String(bytes))).toEqual([before, after]);
});
