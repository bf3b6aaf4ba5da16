import { readdirSync, readFileSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { startLinear } from '../support/linear.js';
import { serve } from '../support/loopback.js';
import { startSlack } from '../support/slack.js';
import { useStage } from '../support/stage.js';

const SECRET = 'marker-s3cret';
const HOST = 'marker-host.internal';
const MARKERS = `${SECRET} ${HOST}`;

const slack = await startSlack();
const linear = await startLinear();
const leaky = await serve((_, response) => void response.writeHead(500, MARKERS).end(MARKERS));
const { smith, world, run } = await useStage({ env: { ...slack.env, ...linear.env, SOURCE_TOKEN: SECRET } });
afterAll(() => Promise.all([slack.stop(), linear.stop(), leaky.stop()]));

/** Every string in a history, with each payload's bytes read as text. */
function decoded(value: unknown): string {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  return typeof value === 'object' && value !== null ? Object.values(value).map(decoded).join('\n') : String(value);
}

test('no secret, address, command line or action output leaves the worker', async () => {
  const noisy = (verb: string, exit: number) => ({
    name: `${verb}-it`,
    run: [
      'sh',
      '-c',
      `echo "$@" "$SOURCE_TOKEN"; echo "$@" >&2; ${world.path('action.sh')} ${verb}; exit ${exit}`,
      'sh',
      SECRET,
      HOST,
    ],
    env: ['SOURCE_TOKEN'],
  });
  const planted = {
    inject: noisy('inject', 0),
    restore: noisy('restore', 0),
    snapshot_source: { type: 'http', url: `${world.url}/snapshot?via=${HOST}&x=${SECRET}`, token_env: 'SOURCE_TOKEN' },
  };
  const broken = `${leaky.url}/${HOST}/${SECRET}`;
  const variants = [
    {},
    { inject: noisy('inject', 9) },
    { inject: { name: 'inject-it', run: [`/${HOST}/${SECRET}`] } },
    { probe: { type: 'prometheus', url: broken, query: `up{instance="${HOST}"}` } },
    { alert_source: { type: 'alertmanager', url: broken, match: { instance: HOST } } },
    { alert_source: { type: 'command', run: ['sh', '-c', `echo ${MARKERS}; echo ${MARKERS} >&2; exit 1`] } },
  ];
  const invalid = { service_probe: { type: 'http', url: `${HOST} ${SECRET}` } };
  const inspect = async () => (await Promise.all([smith.cli('doctor'), smith.cli('validate')])).map(({ code }) => code);
  const ends = [];
  for (const overrides of [...variants, invalid]) ends.push((await run({}, { ...planted, ...overrides })).code);
  expect(await inspect()).not.toContain(0);
  smith.enroll(...variants.map((overrides, n) => world.target({ ...planted, ...overrides, id: `variant-${n}` })));
  expect(await inspect()).toEqual([2, 0]);

  smith.enroll(world.target({ ...planted, restore: noisy('fail', 1), restore_timeout_seconds: 0.5 }));
  linear.tickets['SEC-1'] = { title: 'Test staging-proxy', description: MARKERS };
  await smith.cli('SEC-1');
  ends.push((await smith.cli('run', 'SEC-1', '--yes')).code);
  expect(ends).toEqual([0, 4, 5, 5, 4, 4, 2, 6]);
  for (const args of [
    ['status'],
    ['list'],
    ['list', '--json'],
    ['recover'],
    ['verify'],
    ['report', '--out', join(smith.root.dir, 'report.html')],
  ])
    await smith.cli(...args);
  await smith.spawnWith({ SMITH_ROOT: undefined }, ['list']).done;

  const histories: string[] = [];
  for await (const { workflowId, runId } of smith.client.workflow.list()) {
    histories.push(decoded(await smith.client.workflow.getHandle(workflowId, runId).fetchHistory()));
  }
  const files = readdirSync(smith.root.dir, { recursive: true, encoding: 'utf8' })
    .map((name) => join(smith.root.dir, name))
    .filter((path) => statSync(path).isFile() && path !== smith.root.registry);
  const read = (paths: string[]) => paths.map((path) => readFileSync(path, 'utf8')).join('\n');
  const places = {
    terminal: smith.spawned.map((process) => process.output()).join('\n'),
    slack: JSON.stringify(slack.messages),
    ticket: JSON.stringify(linear.comments),
    files: read(files.filter((path) => !path.startsWith(smith.root.local))),
    history: histories.join('\n'),
  };

  expect(read(files.filter((path) => path.endsWith('inject.log')))).toContain(MARKERS);
  for (const [place, text] of Object.entries(places)) {
    expect(text, place).toContain('staging-proxy');
    for (const marker of [SECRET, HOST, '127.0.0.1', 'action.sh', slack.env.SLACK_BOT_TOKEN])
      expect(text.includes(marker), `${marker} in ${place}`).toBe(false);
  }
  expect(places.history).not.toContain(`@${hostname()}`);
});
