// These tests use the built library as a program does: by its name, from a project of its own, with no engine up.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { reservePort } from '../support/ports.js';
import { useStage } from '../support/stage.js';
import { useProject } from './project.js';

const { smith, world } = await useStage({ engine: false });

const { program } = useProject(smith);

const HELD = { id: 'held', min_hold_seconds: 80 };

test('a program runs on one embedded engine, aborts by signal, by error and by close, and ends by itself', async () => {
  smith.enroll(world.target(), world.target(HELD), world.target({ id: 'unsigned', owner_signoff: false }));
  const found = await program(`
    const { existsSync, readFileSync } = require('node:fs');
    const engineFile = ${JSON.stringify(join(smith.root.local, 'engine.json'))};
    const state = () => [process.cwd(), process.exitCode, process.env, process.eventNames()].map((each) => JSON.stringify(each));
    const [before, events, timeout, smith] = [state(), [], new AbortController(), await openSmith()];
    const early = await smith.run('staging-proxy', { signal: AbortSignal.abort() });
    const refused = await smith.run('unsigned');
    const startedForNothing = existsSync(engineFile);
    const passed = await smith.run('staging-proxy', { onProgress: (event) => events.push(event) });
    const engines = [readFileSync(engineFile, 'utf8')];
    let during;
    const signalled = await smith.run('held', {
      signal: timeout.signal,
      onProgress: onceLive(() => ((during = state()), timeout.abort())),
    });
    const thrown = await failure(smith.run('held', { onProgress: onceLive(() => { throw new Error('mine'); }) }));
    await (await openSmith()).close();
    engines.push(readFileSync(engineFile, 'utf8'));
    const closed = await smith.run('held', { onProgress: onceLive(() => smith.close()) });
    await smith.close();
    return { before, during, early, refused, startedForNothing, passed, events, engines, signalled, thrown, closed,
      isUp: existsSync(engineFile), late: await failure(smith.status()) };
  `);
  const aborted = { verdict: 'ABORTED', restore_confirmed: true };
  expect(found).toMatchObject({
    during: found.before,
    early: { outcome: 'declined', gate: 'cancelled' },
    refused: { outcome: 'refused', gate: 'owner_signoff' },
    startedForNothing: false,
    passed: { verdict: 'PASS' },
    signalled: aborted,
    thrown: [false, 'mine'],
    closed: aborted,
    isUp: false,
    late: [2, expect.stringContaining('is closed')],
  });
  expect(found.engines[1]).toBe(found.engines[0]);
  expect(smith.records()).toContainEqual(found.passed);
  expect(found.events).toContainEqual({ type: 'note', text: '→ Injecting inject-it' });
  expect(world.calls().join(' ')).toBe('inject restore '.repeat(4).trim());
  expect(existsSync(smith.root.killSwitch)).toBe(false);
});

test('each method gives what its command prints, and two roots stay apart', async () => {
  const prometheus = `http://127.0.0.1:${await reservePort()}`;
  const { other, ...found } = await program(`
    const [smith, other] = [await openSmith(), await openSmith({ root: '.' })];
    const aborted = await other.abort({ reason: 'elsewhere' });
    return {
      'dry-run staging-proxy': await smith.dryRun('staging-proxy'),
      status: await smith.status(),
      'scan --prometheus ${prometheus}': await smith.scan({ prometheus: '${prometheus}' }),
      coverage: await smith.coverage(),
      due: await smith.due(),
      verify: await smith.verify(),
      other: [aborted, await other.status()],
    };
  `);
  for (const [line, result] of Object.entries(found))
    expect(result, line).toEqual((await smith.cli(...line.split(' '), '--json')).json);
  const kill_switch = { engaged: true, reason: expect.stringContaining('elsewhere') };
  expect(other).toMatchObject([
    { kill_switch, broadcast: false, recovered: [] },
    { kill_switch, targets: [] },
  ]);
  expect(found.status.kill_switch.engaged).toBe(false);
});

test('bad use rejects with the cause and the exit code', async () => {
  const found = await program(
    `const smith = await openSmith();
    return Promise.all([
      openSmith('.'), openSmith({ root: 'nowhere' }), smith.run(), smith.run('staging-proxy', null),
      smith.run('staging-proxy', { yes: true }), smith.run('staging-proxy', { signal: new AbortController() }),
      smith.scan({ rules: 'rules.yml' }), smith.due({ live: 'no' }),
    ].map(failure));`,
  );
  const misuses = [
    'as an object',
    'does not exist',
    "needs a target's id",
    'as an object',
    'no option "yes"',
    'must be an AbortSignal',
    'must be an array',
    'must be true or false',
  ];
  expect(found).toEqual(misuses.map((words) => [2, expect.stringContaining(words)]));
  expect(world.calls()).toEqual([]);
});

test("the package exports two values, and 0.2.0's paths still resolve", async () => {
  const found = await program(`return [
    Object.keys(await import('smith')),
    Object.keys(await openSmith()),
    ['package.json', 'package', 'dist/smith.js', 'dist/smith'].map((path) => require.resolve('smith/' + path).split('/').at(-1)),
  ];`);
  expect(found).toEqual([
    ['SmithError', 'openSmith'],
    ['run', 'dryRun', 'status', 'scan', 'coverage', 'due', 'verify', 'abort', 'close'],
    ['package.json', 'package.json', 'smith.js', 'smith.js'],
  ]);
});
