import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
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

async function histories() {
  const all: string[] = [];
  for await (const { workflowId, runId } of smith.client.workflow.list()) {
    all.push(decoded(await smith.client.workflow.getHandle(workflowId, runId).fetchHistory()));
  }
  return all.join('\n');
}

const filesOfRoot = () =>
  readdirSync(smith.root.dir, { recursive: true, encoding: 'utf8' })
    .map((name) => join(smith.root.dir, name))
    .filter((path) => statSync(path).isFile() && path !== smith.root.registry);
const read = (paths: string[]) => paths.map((path) => readFileSync(path, 'utf8')).join('\n');

test("a drill's code is in its alert and nowhere else", async () => {
  const config = {
    route: { receiver: 'pager', group_by: ['...'] },
    receivers: [{ name: 'pager', webhook_configs: [{ url: `http://${HOST}` }] }],
  };
  const [codes, commandLines] = [new Set<string>(), [] as string[]];
  let [alerts, isReadOnly] = [[], false];
  const alertmanager = await serve(({ method, url, body }, response) => {
    if (method === 'GET') {
      const groups = alerts.map(({ labels }) => ({ labels, receiver: { name: 'pager' }, alerts }));
      return { status: { config: { original: JSON.stringify(config) } }, alerts, groups }[basename(url.pathname)] ?? [];
    }
    const [posted] = JSON.parse(body);
    codes.add(posted.labels.smith_drill);
    commandLines.push(execFileSync('ps', ['-Aww', '-o', 'args'], { encoding: 'utf8' }));
    if (isReadOnly) return void response.writeHead(403).end(body);
    alerts = alerts.length > 0 ? [] : [{ ...posted, status: { state: 'active' } }];
    return {};
  });
  onTestFinished(() => alertmanager.stop());
  const { id, system, env, enabled, owner, owner_signoff, hypothesis, blast_radius } = world.target();
  smith.enroll({
    ...{ id, system, env, enabled, owner, owner_signoff, hypothesis, blast_radius, business_hours_only: false },
    drill: { type: 'alert', url: alertmanager.url, token_env: 'SOURCE_TOKEN', labels: { instance: HOST } },
    alert_source: { type: 'person' },
    alert_sla_seconds: 1,
  });
  expect((await smith.cli('run', id, '--yes')).code).toBe(3);
  isReadOnly = true;
  const { record } = await (await smith.submit(id)).result();
  expect(record).toMatchObject({ abort_reason: 'inject_failed', restore_confirmed: true });
  expect(record.reasons[0]).toContain('answered HTTP 403');

  expect(codes.size).toBe(2);
  expect(commandLines.join()).toContain('drill.js');
  const everywhere = [
    smith.spawned.map((process) => process.output()),
    JSON.stringify(slack.messages),
    read(filesOfRoot()),
    await histories(),
    commandLines,
  ].join();
  for (const code of codes) expect(everywhere.includes(code)).toBe(false);
});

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
    { cooldown_seconds: 0, alert_source: { type: 'webhook', path: `/${HOST}/${SECRET}`, match: { instance: HOST } } },
    {
      cooldown_seconds: 0,
      alert_source: {
        type: 'email',
        host: '127.0.0.1',
        port: Number(new URL(leaky.url).port),
        user_env: 'SOURCE_TOKEN',
        password_env: 'SOURCE_TOKEN',
        mailbox: HOST,
      },
    },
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
  expect(ends).toEqual([0, 4, 5, 5, 4, 4, 4, 4, 2, 6]);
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

  const files = filesOfRoot();
  const places = {
    terminal: smith.spawned.map((process) => process.output()).join('\n'),
    slack: JSON.stringify(slack.messages),
    ticket: JSON.stringify(linear.comments),
    files: read(files.filter((path) => !path.startsWith(smith.root.local))),
    history: await histories(),
  };

  expect(read(files.filter((path) => path.endsWith('inject.log')))).toContain(MARKERS);
  for (const [place, text] of Object.entries(places)) {
    expect(text, place).toContain('staging-proxy');
    for (const marker of [SECRET, HOST, '127.0.0.1', 'action.sh', slack.env.SLACK_BOT_TOKEN])
      expect(text.includes(marker), `${marker} in ${place}`).toBe(false);
  }
  expect(places.history).not.toContain(`@${hostname()}`);
});
