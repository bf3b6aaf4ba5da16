import fc from 'fast-check';
import { ImapFlow } from 'imapflow';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { enrolled, runExperiment } from '../../sources/experiment.js';
import { callJson, FOREIGN, readAlerts, RUNS, statesInDrill, statesOf } from '../../sources/support.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { hasMail, startMail } from '../support/mail.js';
import { startAlertmanager } from '../support/servers.js';

describe.skipIf(!hasMail() || !has('prometheus-alertmanager'))('a real mailbox', () => {
  let mail: Awaited<ReturnType<typeof startMail>>;
  let alertmanager: Awaited<ReturnType<typeof startAlertmanager>>;
  let owner: ImapFlow;
  let boxes = 0;

  beforeAll(async () => {
    mail = await startMail();
    alertmanager = await startAlertmanager({
      route: {
        receiver: 'mail',
        group_by: ['alertname'],
        group_wait: '0s',
        group_interval: '1s',
        routes: [{ receiver: 'stale', matchers: ['password=stale'] }],
      },
      receivers: [
        { name: 'mail', email_configs: [{ ...mail.emailConfig, send_resolved: true }] },
        { name: 'stale', email_configs: [{ ...mail.emailConfig, auth_password: 'last year' }] },
      ],
    });
    await Promise.all([mail.ready(), alertmanager.ready()]);
    const auth = { user: mail.env.IMAP_USER, pass: mail.env.IMAP_PASSWORD };
    owner = new ImapFlow({ host: '127.0.0.1', port: mail.ports.imap, doSTARTTLS: false, auth, logger: false });
    await owner.connect();
  });
  beforeEach(() => Object.entries(mail.env).forEach(([name, value]) => vi.stubEnv(name, value)));
  afterAll(async () => {
    owner?.close();
    await Promise.all([alertmanager?.stop(), mail?.stop()]);
  });

  const raise = (...alerts: object[]) => callJson('POST', `${alertmanager.url}/api/v2/alerts`, alerts);
  const states = (settings: object, sinceMs?: number) => statesOf({ ...mail.source, ...settings }, sinceMs);
  const message = (subject: string, body = '', ...headers: string[]) =>
    ['From: Monitor <monitor@example.test>', `Subject: ${subject}`, ...headers, '', body].join('\r\n');

  /** A new mailbox that holds these messages. */
  async function holding(messages: string[], at?: Date) {
    const mailbox = `Störung ${++boxes}`;
    await owner.mailboxCreate(mailbox);
    for (const one of messages) await owner.append(mailbox, one, [], at);
    return { mailbox };
  }

  test("a run passes by Alertmanager's mail, and its record holds nothing of it", async () => {
    const alert_source = { ...mail.source, from: mail.emailConfig.from, match: ['NodeDown', 'proxy-1'] };
    const labels = { alertname: 'NodeDown', node: 'proxy-1', instance: 'db.internal.example' };
    const record = await runExperiment({ alert_source, alert_sla_seconds: 30 }, () => raise({ labels }), mail.env);
    expect(record).toMatchObject({ verdict: 'PASS', alert: { source: 'email', delivery_checked: true } });
    expect(JSON.stringify(record)).not.toMatch(/planted|example\.test|internal\.example|127\.0\.0\.1/);
  });

  test('in the mail of a group, each alert has its own labels and state', async () => {
    const [a, b, c] = ['a', 'b', 'c'].map((id) => ({
      labels: { alertname: 'DiskFull', node: `node-${id}`, disk: `sd${id}` },
    }));
    await raise(a!, b!, c!);
    await until('the mail', async () => (await states({ match: 'node-c' })).includes('firing'));
    expect(await states({ match: ['DiskFull', 'node-b', 'sdb'] })).toContain('firing');
    expect(await states({ match: ['node-b', 'sda'] })).toEqual([]);

    await owner.mailboxOpen('INBOX');
    await owner.messageDelete('1:*');
    await owner.mailboxClose();
    const endsAt = new Date().toISOString();
    await raise({ ...b, endsAt }, { ...c, endsAt });
    await until('the mail of their end', async () => (await states({ match: 'node-c' })).length > 0);
    expect(await states({ match: ['DiskFull', 'node-a'] })).toEqual(['firing']);
    expect(await states({ match: ['DiskFull', 'node-b'] })).toEqual(['resolved']);
    expect(await states({ match: ['DiskFull', 'node-c'] })).toEqual(['resolved']);
  });

  test("a drill counts only the mail with its run's code", async () => {
    await raise({ labels: { alertname: 'SmithDrill', node: 'proxy-1', smith_drill: 'K7M2QX' } });
    await until('the mail', async () => (await statesInDrill(mail.source, 'K7M2QX')).includes('firing'));
    expect(await statesInDrill(mail.source, 'W4N9TB')).toEqual([]);
  });

  test('nothing arrives when the SMTP password is wrong', async () => {
    await raise({ labels: { alertname: 'LinkDown', password: 'stale' } });
    const failed = /requests_failed_total\{integration="email"\} [1-9]/;
    await until('the refusal', async () => failed.test(await (await fetch(`${alertmanager.url}/metrics`)).text()));
    expect(await states({ match: 'LinkDown' })).toEqual([]);
  });

  test('a read changes no flag', async () => {
    const box = await holding([message('[FIRING:1] NodeDown proxy-1')]);
    expect(await states(box)).toEqual(['firing']);
    expect(await owner.status(box.mailbox, { messages: true, unseen: true, recent: true })).toMatchObject({
      messages: 1,
      unseen: 1,
      recent: 1,
    });
  });

  test('a message is dated by its receipt, whatever its header says', async () => {
    const at = new Date(Math.floor(Date.now() / 1000) * 1000 - 600_000);
    const box = await holding([message('proxy-1 is down', '', `Date: ${new Date().toUTCString()}`)], at);
    expect(await readAlerts({ ...mail.source, ...box }, +at + 999)).toEqual({
      status: 'read',
      alerts: [{ state: 'firing', beganAt: +at }],
    });
    expect(await states(box, +at + 1000)).toEqual([]);
  });

  const base64 = (text: string, encoding: BufferEncoding = 'utf8') => Buffer.from(text, encoding).toString('base64');
  const HTML = 'Content-Type: text/html';
  const GERMAN = { firing_when: String.raw`^\[AUSGELÖST\]`, resolved_when: 'behoben' };
  const FIRING = '[FIRING:1] NodeDown';
  const grafana = (firing: string, resolved: string) =>
    `<h3>🔥 1 firing instances</h3><table><tr><td>node</td><td>${firing}</td></tr></table>` +
    `<h3>✅ 1 resolved instances</h3><table><tr><td>node</td><td>${resolved}</td></tr></table>`;

  test.each<[string, string, string[], object?]>([
    ['an encoded subject', message(`=?utf-8?B?${base64('[AUSGELÖST] proxy-1')}?=`), ['firing'], GERMAN],
    ['the same, with no pattern', message('=?iso-8859-1?Q?[AUSGEL=D6ST]_proxy-1?='), ['unrecognised']],
    [
      'a body in Latin-1 and base64',
      message(
        'Monitor',
        base64('[AUSGELÖST] proxy-1', 'latin1'),
        'Content-Type: text/plain; charset=iso-8859-1',
        'Content-Transfer-Encoding: base64',
      ),
      ['firing'],
      GERMAN,
    ],
    [
      'a name broken over two lines',
      message(FIRING, 'proxy-1=\r\n0', 'Content-Transfer-Encoding: quoted-printable'),
      [],
    ],
    ['HTML', message(FIRING, '<p>on <b>proxy&#45;1</b></p>', HTML), ['firing']],
    ['a name that HTML does not show', message(FIRING, '<!-- proxy-1 --><a href="/proxy-1">db</a>', HTML), []],
    ["a group's firing part", message(FIRING, grafana('proxy-1', 'db'), HTML), ['firing']],
    ["a group's resolved part", message(FIRING, grafana('db', 'proxy-1'), HTML), ['resolved']],
    ['a resolved notice', message('[RESOLVED] NodeDown proxy-1'), ['resolved']],
    ['a failed rule', message('[FIRING:1] DatasourceError proxy-1'), ['rule_error']],
    ['a reply', message(`Re: ${FIRING} proxy-1`, 'On it.'), []],
    ['an automatic answer', message(`Away: ${FIRING} proxy-1`, '', 'Auto-Submitted: auto-replied'), []],
    ['the sender in from', message(`${FIRING} proxy-1`), ['firing'], { from: 'Monitor@example.test' }],
    ['a sender that only ends like it', message(`${FIRING} proxy-1`), [], { from: 'tor@example.test' }],
  ])('%s', async (_, text, expected, settings) => {
    expect(await states({ ...(await holding([text])), ...settings })).toEqual(expected);
  });

  test('no foreign text is firing, and none gets out', async () => {
    const texts = fc.sample(FOREIGN, RUNS).map((word) => `proxy-1 ${JSON.stringify(word)}`);
    const box = await holding(texts.map((text) => message(`=?utf-8?B?${base64(text)}?=`, 'at db.internal.example')));
    const reading = await readAlerts({ ...mail.source, ...box });
    expect(reading).toMatchObject({ alerts: { length: texts.length } });
    expect(JSON.stringify(reading)).not.toMatch(/"firing"|proxy-1|example/);
  });

  test('reads over STARTTLS, and in the clear if told to', async () => {
    const box = await holding([message('proxy-1 is down')]);
    for (const tls of ['starttls', 'none'])
      expect(await states({ ...box, tls, port: mail.ports.imap })).toEqual(['firing']);
  });

  test('a mailbox that cannot be read is unknown, with the cause and the fix', async () => {
    vi.stubEnv('OLD_PASSWORD', 'planted-old');
    const mute = await serve();
    onTestFinished(() => mute.stop());
    const cases: [object, RegExp][] = [
      [{ password_env: 'OLD_PASSWORD' }, /refused the login; check IMAP_USER and OLD_PASSWORD/],
      [{ password_env: 'NEVER_SET' }, /NEVER_SET, which is not set/],
      [{ mailbox: 'planted' }, /no such mailbox; check "mailbox"/],
      [{ ca_file: undefined }, /set ca_file/],
      [{ ca_file: undefined, tls: 'starttls', port: mail.ports.imap }, /set ca_file/],
      [{ port: mail.ports.imap }, /set tls: starttls/],
      [{ port: await reservePort() }, /ECONNREFUSED.*check "host", "port"/],
      [{ port: new URL(mute.url).port, tls: 'none', timeout_seconds: 0.1 }, /in time/],
    ];
    for (const [settings, cause] of cases) {
      const detail = await states(settings);
      expect.soft(detail).toEqual(expect.stringMatching(cause));
      expect(detail).not.toMatch(/planted|on-call|127\.0\.0\.1/);
    }
  });

  test('doctor says why a mailbox cannot be read', async () => {
    const { smith } = await enrolled({ alert_source: mail.source }, { ...mail.env, IMAP_PASSWORD: 'planted-old' });
    const doctor = smith.spawn('doctor');
    expect((await doctor.done).code).not.toBe(0);
    expect(doctor.output().replace(/\s+/g, ' ')).toContain('refused the login; check IMAP_USER and IMAP_PASSWORD');
  });
});
