// This module turns the options that name servers into settings, as a source in the registry has them.

import { resolve } from 'node:path';
import { type EndpointSettings, isWebAddress } from '../platform/http/endpoint.js';
import type { Root } from '../platform/root.js';
import { describeProblem } from '../platform/yaml/problem.js';
import { loadRegistry } from '../registry/registry.js';
import { kindOf } from '../rules/engines/engine-kinds.js';
import type { RuleSource } from '../rules/engines/engine.js';
import { type ScannedServer, serversOf } from '../rules/scan/scan.js';
import { addressOf, normalised } from '../rules/servers.js';
import { misuse } from '../shared/errors.js';

export interface ServerOptions {
  /** The address of the server with the rules and series: Prometheus, Thanos, Mimir or Loki. */
  prometheus?: string;
  vmalert?: string;
  grafana?: string;
  alertmanager?: string;
  /** The name of the variable that holds the token. */
  tokenEnv?: string;
  /** Each is HEADER=VARIABLE. */
  headerEnv?: string[];
  alertmanagerTokenEnv?: string;
  alertmanagerHeaderEnv?: string[];
  caFile?: string;
  certFile?: string;
  keyFile?: string;
}

/** What was typed may be the secret itself, so it is never repeated. */
function variableIn(flag: string, name: string): string {
  if (/^[A-Za-z_]\w*$/.test(name) && process.env[name]?.trim()) return name;
  throw misuse(`${flag} needs the name of an environment variable that is set, and not the secret itself.`);
}

function credentials(prefix: string, token: string | undefined, headers: string[] | undefined): EndpointSettings {
  const pairs = headers?.map((typed): [string, string] => {
    const [, header, name] = /^([\w-]+)=(.*)$/.exec(typed) ?? [];
    if (!header || name === undefined)
      throw misuse(`${prefix}header-env needs HEADER=VARIABLE, such as X-Scope-OrgID=TENANT.`);
    return [header, variableIn(`${prefix}header-env`, name)];
  });
  return {
    ...(token !== undefined && { token_env: variableIn(`${prefix}token-env`, token) }),
    ...(pairs && { headers_env: Object.fromEntries(pairs) }),
  };
}

/** Each is undefined if no flag names it. */
export function serversFrom(flags: ServerOptions): { source?: RuleSource; alertmanager?: EndpointSettings } {
  const { prometheus, vmalert, grafana, alertmanager, caFile, certFile, keyFile } = flags;
  for (const [flag, url] of Object.entries({ prometheus, vmalert, grafana, alertmanager })) {
    if (url !== undefined && !isWebAddress(url))
      throw misuse(`--${flag} needs an address that starts with http:// or https://.`);
  }
  if (vmalert && grafana)
    throw misuse('--vmalert and --grafana each name who evaluates the rules. Scan one at a time.');
  if (keyFile && !certFile) throw misuse('--key-file needs --cert-file beside it.');
  const files = Object.entries({ ca_file: caFile, cert_file: certFile, key_file: keyFile });
  const tls = Object.fromEntries(files.flatMap(([key, path]) => (path ? [[key, resolve(path)]] : [])));
  const ofRules = credentials('--', flags.tokenEnv, flags.headerEnv);
  const ofAlerts = credentials('--alertmanager-', flags.alertmanagerTokenEnv, flags.alertmanagerHeaderEnv);
  const url = vmalert ?? grafana ?? prometheus;
  if (!alertmanager && Object.keys(ofAlerts).length > 0) {
    throw misuse('Smith sends credentials only to a server that you name. Add --alertmanager.');
  }
  if (!url && Object.keys({ ...ofRules, ...(!alertmanager && tls) }).length > 0) {
    throw misuse(
      'A token, header or certificate is for a server that a flag names. Add --prometheus, or put it in the registry.',
    );
  }
  const type = vmalert ? 'vmalert' : grafana ? 'grafana' : 'prometheus';
  const datasource = vmalert && prometheus && { datasource: { url: prometheus, ...ofRules, ...tls } };
  return {
    source: url ? { type, url, ...ofRules, ...tls, ...datasource } : undefined,
    alertmanager: alertmanager ? { url: alertmanager, ...ofAlerts, ...tls } : undefined,
  };
}

/** Those that the flags name, or else those of the registry, which may be none. */
export function serversToScan(flags: ServerOptions, root: Root | undefined): ScannedServer[] {
  const { source, alertmanager } = serversFrom(flags);
  const { targets = [], problems = [] } = root ? loadRegistry(root) : {};
  const known = serversOf(targets);
  const withFlag = (servers: ScannedServer[]): ScannedServer[] =>
    servers.map((server) => ({ ...server, alertmanager: alertmanager ?? server.alertmanager }));
  if (source) {
    // An address that the registry knows is read with the registry's credentials, unless the flags say more.
    const { type, url = '', ...more } = source;
    const same = known.filter(
      (server) =>
        !server.zone && server.source.type === type && normalised(addressOf(server.source) ?? '') === normalised(url),
    );
    return withFlag(
      same.length > 0 && Object.keys(more).length === 0
        ? same
        : [{ name: `the given ${kindOf(source).title}`, source }],
    );
  }
  if (problems[0]) throw misuse(describeProblem(problems[0]));
  return withFlag(known);
}
