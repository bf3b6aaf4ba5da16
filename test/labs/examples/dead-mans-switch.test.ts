import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { home, startProgram } from '../../sources/support.js';
import { reservePort } from '../../support/ports.js';
import { has } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { startAlertmanager, startPrometheus } from '../support/servers.js';

test.skipIf(!has('prometheus', 'prometheus-alertmanager'))(
  "the manual's dead man's switch tells of a dead Prometheus, and of a dead Alertmanager",
  async () => {
    const page = readFileSync('docs/dead-mans-switch.md', 'utf8')
      .replaceAll('watcher.example:9099', `127.0.0.1:${await reservePort()}`)
      .replace(': 30s', ': 500ms')
      .replace(': 1m', ': 1s')
      .replace(' 300 ./', ' 3 ./');
    const [rules, routing, command] = [...page.matchAll(/```\w+\n(.*?)\n```/gs)].map(([, block]) => block!);
    writeFileSync(join(home, 'watchdog.yml'), rules!);
    writeFileSync(join(home, 'page-on-call.sh'), '#!/bin/sh\nprintf x >>pages\n', { mode: 0o755 });
    writeFileSync(join(home, 'pages'), '');
    const pages = () => readFileSync(join(home, 'pages')).length;

    const { route, receivers } = parse(routing!);
    const alertmanager = await startAlertmanager({
      route: { receiver: 'others', ...route },
      receivers: [{ name: 'others' }, ...receivers],
    });
    onTestFinished(alertmanager.stop);
    const [, script, ...args] = command!.split(' ');
    onTestFinished(startProgram(process.execPath, [resolve(script!), ...args]));

    async function beats() {
      const metrics = await (await fetch(`${alertmanager.url}/metrics`)).text();
      return Number(/^alertmanager_notifications_total\{integration="webhook"\} (\d+)/m.exec(metrics)![1]);
    }

    /** Returns once more heartbeats than fit into the watcher's limit have come with no page among them. */
    async function startCalm() {
      const prometheus = await startPrometheus(
        {
          global: { evaluation_interval: '1s' },
          rule_files: ['watchdog.yml'],
          alerting: { alertmanagers: [{ static_configs: [{ targets: [new URL(alertmanager.url).host] }] }] },
        },
        '--rules.alert.resend-delay=1s',
      );
      onTestFinished(prometheus.stop);
      let last = { pages: -1, beats: 0 };
      await until('heartbeats and no page', async () => {
        const now = { pages: pages(), beats: await beats() };
        if (now.pages !== last.pages) last = now;
        return now.beats >= last.beats + 5;
      });
      return prometheus;
    }

    for (const victim of ['Prometheus', 'Alertmanager']) {
      const prometheus = await startCalm();
      await (victim === 'Prometheus' ? prometheus : alertmanager).stop();
      const before = pages();
      await expect.poll(pages, { timeout: 60_000, message: `a page for ${victim}` }).toBeGreaterThan(before);
    }
  },
  240_000,
);
