// This module starts nginx before an application and an auth service, with routes that fail in different ways.

import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { home, startProgram } from '../../sources/support.js';
import { serve } from '../../support/loopback.js';
import { reservePort } from '../../support/ports.js';
import { findProgram } from '../../support/programs.js';
import { until } from '../../support/wait.js';

export type AuthService = 'working' | 'frozen' | 'broken';

/** Only the virtual host `shop.test` is served. `/missing` is a page that the application does not have. */
export async function startGateway(authService: () => AuthService) {
  const app = await serve(
    ({ url }, response) => void response.writeHead(url.pathname.endsWith('/missing') ? 404 : 200).end(),
  );
  const auth = await serve((_, response) => {
    if (authService() !== 'frozen') response.writeHead(authService() === 'working' ? 401 : 503).end();
  });
  const port = await reservePort();
  const cwd = mkdtempSync(join(home, 'nginx'));
  const guarded = (path: string, authPath: string, rest = '') =>
    `location ${path} { auth_request ${authPath}; ${rest} proxy_pass ${app.url}; }`;
  const asking = (path: string, rest = '') => `location = ${path} {
    internal; proxy_pass ${auth.url}; proxy_pass_request_body off; proxy_set_header Content-Length "";
    proxy_read_timeout 3s; proxy_intercept_errors on; ${rest} }`;
  const scratch = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`);
  writeFileSync(
    join(cwd, 'nginx.conf'),
    `daemon off; master_process off; pid nginx.pid; error_log error.log; events {}
    http {
      access_log off; ${scratch.join(' ')}
      server { listen 127.0.0.1:${port} default_server; return 404; }
      server {
        listen 127.0.0.1:${port}; server_name shop.test;
        ${guarded('/closed', '/auth')}
        ${guarded('/open', '/auth-or-allow')}
        ${guarded('/writable', '/auth-or-allow-post')}
        ${guarded('/sso', '/auth', 'error_page 401 500 = @login;')}
        ${asking('/auth')}
        ${asking('/auth-or-allow', 'error_page 503 504 = @allow;')}
        ${asking('/auth-or-allow-post', 'error_page 503 504 = @allow-post;')}
        location @allow { return 204; }
        location @allow-post { if ($request ~ ^POST) { return 204; } return 403; }
        location @login { return 302 /login?state=$request_id; }
      }
    }`,
  );
  const stop = startProgram(findProgram('nginx')!, ['-p', cwd, '-c', 'nginx.conf', '-e', 'error.log'], { cwd });
  const url = `http://127.0.0.1:${port}`;
  await until('nginx', () => fetch(url));
  return {
    /** A `must_deny` check of one route. */
    check: (path: string, settings = {}) => ({
      type: 'http',
      url: url + path,
      headers: { Host: 'shop.test' },
      expect_status: 401,
      ...settings,
    }),
    stop: () => stop().then(() => Promise.all([app.stop(), auth.stop()])),
  };
}
