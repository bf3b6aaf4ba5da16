import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Installation } from '../../support/installation.js';
import { has, hasNamespaces } from '../../support/programs.js';
import { until } from '../../support/wait.js';
import { hasCgroups, makeRoomForLoad } from '../faults/limits.js';
import { HOST_PROGRAMS, type HostLab, onHost, startHost } from './host.js';

const data = `{mountpoint="${onHost('data')}"}`;

/** For each rule: what it measures, when that is bad, and the fault that makes it so. */
const CASES = {
  DiskAlmostFull: {
    measure: `node_filesystem_avail_bytes${data} / node_filesystem_size_bytes${data}`,
    bad: '< 0.1',
    fault: { type: 'disk', path: onHost('data'), used_percent: 92 },
  },
  FewInodesLeft: {
    measure: `node_filesystem_files_free${data} / node_filesystem_files${data}`,
    bad: '< 0.1',
    fault: { type: 'disk', path: onHost('data'), inodes_percent: 92 },
  },
  // Other tests keep the cores busy, so this rule counts only time at a low priority.
  CpuBusy: {
    measure: 'avg(rate(node_cpu_seconds_total{mode="nice"}[5s]))',
    bad: '> 0.2',
    fault: { type: 'cpu', percent: 60 },
  },
  CertificateExpiring: {
    measure: '(probe_ssl_earliest_cert_expiry - time())',
    bad: '< 7 * 86400',
    fault: { type: 'file', path: onHost('site.pem'), with: 'expiring.pem', reload: { pid_file: onHost('nginx.pid') } },
  },
  ReloadFailed: {
    measure: 'blackbox_exporter_config_last_reload_successful',
    bad: '== 0',
    fault: {
      type: 'file',
      path: onHost('blackbox.yml'),
      with: 'broken.yml',
      reload: { pid_file: onHost('blackbox.pid') },
    },
  },
};
type Alert = keyof typeof CASES;

const probeOf = (alert: Alert) => `1 - (${CASES[alert].measure} ${CASES[alert].bad.replace(' ', ' bool ')})`;

describe.skipIf(!hasNamespaces() || !hasCgroups() || !has(...HOST_PROGRAMS))("a host's ordinary rules", () => {
  let lab: HostLab;
  let smith: Installation;
  let workerPid: number;
  const alerts = Object.keys(CASES) as Alert[];

  const targetFor = (alert: Alert) => ({
    id: alert.toLowerCase(),
    system: 'web',
    env: 'staging',
    enabled: true,
    owner: 'edge',
    owner_signoff: true,
    hypothesis: 'The on-call engineer is told, and the site stays up.',
    blast_radius: 'trivial',
    business_hours_only: false,
    fault: CASES[alert].fault,
    probe: { type: 'prometheus', url: lab.prometheus, query: probeOf(alert) },
    service_probe: { type: 'http', url: lab.site },
    alert_source: { type: 'alertmanager', url: lab.alertmanager, match: { alertname: alert } },
    expects_failover: false,
    baseline_samples: 1,
    poll_interval_seconds: 0.5,
    detect_sla_seconds: 30,
    alert_sla_seconds: 30,
    max_duration_seconds: 60,
  });

  beforeAll(async () => {
    lab = await startHost(
      alerts.map((alert) => ({ alert, expr: `${CASES[alert].measure} ${CASES[alert].bad}`, for: '1s' })),
    );
    smith = await Installation.create();
    smith.enroll(...alerts.map(targetFor));
    smith.write('expiring.pem', lab.read('expiring.pem'));
    smith.write('broken.yml', 'modules: [never closed\n');
    await smith.startServer();
    [workerPid] = await Promise.all([lab.startWorker(smith), lab.ready()]);
  });
  afterAll(() => Promise.all([smith?.close(), lab?.stop()]));

  test.each(alerts)('%s passes with no script', async (alert) => {
    if (alert === 'CpuBusy') await makeRoomForLoad(workerPid);
    const quiet = `(${probeOf(alert)}) == 1 unless on () ALERTS{alertname="${alert}"}`;
    await until('a quiet start', () => lab.hasSeries(quiet));
    const { code, json } = await smith.cli('run', alert.toLowerCase(), '--yes', '--json');
    expect({ code, ...json }, JSON.stringify(json.reasons)).toMatchObject({
      code: 0,
      verdict: 'PASS',
      restore_confirmed: true,
    });
  });

  test('each rule is proven, and no record holds a path or any content', async () => {
    const { rules } = (await smith.cli('coverage', '--json')).json;
    expect(rules.map(({ name, standing }) => `${name} ${standing}`).sort()).toEqual(
      alerts.map((alert) => `${alert} proven`).sort(),
    );
    expect(JSON.stringify([smith.records(), smith.audit()])).not.toMatch(
      /BEGIN CERT|never closed|site\.pem|blackbox\.yml/,
    );
  });
});
