// A mail system on loopback: an SMTP server that wants a login, and puts what it takes into Dovecot's one mailbox.

import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { home, startProgram } from '../../sources/support.js';
import { reservePort } from '../../support/ports.js';
import { findProgram, has, lacking } from '../../support/programs.js';
import { until } from '../../support/wait.js';

/** Debian's, which is the one that sees Debian's packages. */
const PYTHON = '/usr/bin/python3';
const [USER, PASSWORD] = ['on-call', 'planted-mail-secret'];

const SMTP_SERVER = `
import imaplib, sys, threading
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

port, imap_port, user, password = sys.argv[1:]

class Deliver:
    async def handle_DATA(self, server, session, envelope):
        with imaplib.IMAP4('127.0.0.1', int(imap_port)) as imap:
            imap.login(user, password)
            status, _ = imap.append('INBOX', None, None, envelope.content)
        return '250 OK' if status == 'OK' else '451 Not stored'

def check(server, session, envelope, mechanism, login):
    return AuthResult(success=(login.login, login.password) == (user.encode(), password.encode()), handled=False)

# Alertmanager does not know the prompts of this server's LOGIN.
Controller(Deliver(), hostname='127.0.0.1', port=int(port), server_hostname='localhost', ready_timeout=60,
           authenticator=check, auth_required=True, auth_require_tls=False, auth_exclude_mechanism=['LOGIN']).start()
threading.Event().wait()
`;

export const hasMail = () =>
  has('dovecot', 'openssl') &&
  (spawnSync(PYTHON, ['-c', 'import aiosmtpd']).status === 0 || lacking('python3-aiosmtpd'));

async function greets(port: number) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'data', { signal: AbortSignal.timeout(5000) }).finally(() => socket.destroy());
}

export async function startMail() {
  const dir = mkdtempSync(join(home, 'mail-'));
  const [smtp, imap, imaps] = [await reservePort(), await reservePort(), await reservePort()];
  // Dovecot keeps no mail as root.
  const owner = userInfo().uid === 0 ? 'nobody' : userInfo().username;
  const group = execFileSync('id', ['-gn', owner], { encoding: 'utf8' }).trim();
  mkdirSync(join(dir, 'box'));
  execFileSync('chown', [owner, join(dir, 'box')]);
  for (const path of [home, dir]) chmodSync(path, 0o755);
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mail -keyout key.pem -out cert.pem';
  execFileSync('openssl', `${request} -addext subjectAltName=IP:127.0.0.1`.split(' '), { cwd: dir, stdio: 'ignore' });
  const config = `
    base_dir = ${dir}/run
    state_dir = ${dir}/state
    log_path = ${dir}/log
    protocols = imap
    listen = 127.0.0.1
    default_login_user = ${owner}
    default_internal_user = ${owner}
    default_internal_group = ${group}
    first_valid_uid = 1
    auth_failure_delay = 0
    ssl_cert = <${dir}/cert.pem
    ssl_key = <${dir}/key.pem
    mail_location = maildir:${dir}/box
    passdb {
      driver = static
      args = password=${PASSWORD} nodelay=y
    }
    userdb {
      driver = static
      args = uid=${owner} gid=${group} home=${dir}/box
    }
    service anvil {
      chroot =
      unix_listener anvil-auth-penalty {
        mode = 0
      }
    }
    service imap-login {
      chroot =
      inet_listener imap {
        port = ${imap}
      }
      inet_listener imaps {
        port = ${imaps}
      }
    }\n`;
  writeFileSync(join(dir, 'dovecot.conf'), config);
  const stops = [
    startProgram(findProgram('dovecot')!, ['-F', '-c', join(dir, 'dovecot.conf')]),
    startProgram(PYTHON, ['-c', SMTP_SERVER, String(smtp), String(imap), USER, PASSWORD]),
  ];
  return {
    ports: { smtp, imap, imaps },
    /** The variables that `source` names. */
    env: { IMAP_USER: USER, IMAP_PASSWORD: PASSWORD },
    /** An `alert_source` for the mailbox. */
    source: {
      type: 'email',
      host: '127.0.0.1',
      port: imaps,
      ca_file: join(dir, 'cert.pem'),
      user_env: 'IMAP_USER',
      password_env: 'IMAP_PASSWORD',
    },
    /** An item of Alertmanager's `email_configs`. Give it another `auth_password` to have its mail refused. */
    emailConfig: {
      to: 'on-call@example.test',
      from: 'alertmanager@example.test',
      smarthost: `127.0.0.1:${smtp}`,
      require_tls: false,
      auth_username: USER,
      auth_password: PASSWORD,
    },
    ready: () => until('the mail servers', () => Promise.all([smtp, imap].map(greets))),
    stop: () => Promise.all(stops.map((stop) => stop())),
  };
}
