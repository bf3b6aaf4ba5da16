import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { has } from '../../support/programs.js';
import { useStage } from '../../support/stage.js';
import { until } from '../../support/wait.js';

const API_KEY = 'loopback-api-key';
const { smith, world } = await useStage({ engine: false });

function makeCertificates() {
  const openssl = (command: string) => execFileSync('openssl', command.split(' '), { cwd: world.dir, stdio: 'ignore' });
  const request = (name: string) =>
    `req -x509 -newkey rsa:2048 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.pem`;
  openssl(request('ca'));
  for (const name of ['server', 'client']) {
    openssl(
      `${request(name)} -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost`,
    );
  }
}

/** Stands in front of the real server as Temporal Cloud's edge does: TLS, a client certificate and an API key. */
async function startEdge(upstreamAddress: string) {
  const pem = (name: string) => readFileSync(world.path(name));
  const upstream = connect(`http://${upstreamAddress}`).on('error', () => undefined);
  const edge = createSecureServer({
    cert: pem('server.pem'),
    key: pem('server.key'),
    ca: pem('ca.pem'),
    requestCert: true,
    rejectUnauthorized: true,
  });
  edge.on('stream', (stream, headers) => {
    stream.on('error', () => undefined);
    if (headers.authorization !== `Bearer ${API_KEY}`) {
      return stream.respond({ 'content-type': 'application/grpc', 'grpc-status': 16 }, { endStream: true });
    }
    const call = upstream.request({ ...headers, ':scheme': 'http' }).on('error', () => stream.close());
    let trailers = {};
    stream.on('close', () => call.close()).pipe(call);
    call.on('trailers', (received) => (trailers = received));
    call.on('response', (reply) => {
      if (stream.destroyed) return;
      if ('grpc-status' in reply) return stream.respond(reply, { endStream: true });
      stream.respond(reply, { waitForTrailers: true });
      call.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
  });
  await once(edge.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    upstream.destroy();
    edge.close();
  });
  return (edge.address() as AddressInfo).port;
}

describe.skipIf(!has('openssl'))('a guarded Temporal', () => {
  test('runs an experiment in its own namespace and queue, and names what is wrong with bad credentials', async () => {
    makeCertificates();
    await smith.startServer({ ui: false });
    await smith.client.workflowService.registerNamespace({
      namespace: 'security',
      workflowExecutionRetentionPeriod: { seconds: 86_400 as never },
    });
    Object.assign(smith.env, {
      TEMPORAL_ADDRESS: `127.0.0.1:${await startEdge(smith.address)}`,
      TEMPORAL_NAMESPACE: 'security',
      TEMPORAL_API_KEY: API_KEY,
      TEMPORAL_TLS_SERVER_NAME: 'localhost',
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: world.path('ca.pem'),
      TEMPORAL_TLS_CLIENT_CERT_PATH: world.path('client.pem'),
      TEMPORAL_TLS_CLIENT_KEY_PATH: world.path('client.key'),
      SMITH_TASK_QUEUE: 'blue',
    });
    const worker = await until('the namespace to be known', () => smith.startWorker());
    expect(worker.output()).toContain('"blue"');
    expect((await smith.cli('run', 'staging-proxy', '--json')).json).toMatchObject({ verdict: 'PASS' });

    const runWith = (env: Record<string, string>) => smith.spawnWith(env, ['run', 'staging-proxy']).done;
    expect(await runWith({ TEMPORAL_API_KEY: 'wrong' })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('refused these credentials'),
    });
    expect(await runWith({ TEMPORAL_TLS_CLIENT_KEY_PATH: world.path('absent') })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('TEMPORAL_TLS_'),
    });
    worker.child.kill('SIGKILL');
  });
});
