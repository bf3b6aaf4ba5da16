// This module is the drill that writes a line of the user's own wording to a log file, or to syslog. Each line is one
// call of a fixed script, which travels as a fault's does. So nothing on another host goes on sending after a stop.

import { execFile } from 'node:child_process';
import * as z from 'zod';
import { ownRefusal, viaValues } from '../../faults/actions.js';
import { COMMON_KEYS, filePath } from '../../faults/fault-kind.js';
import { hostNamesIn } from '../../faults/hard-deny.js';
import { ANSWERS, LAUNCHER } from '../../faults/shell.js';
import { minimalEnvironment } from '../../platform/environment.js';
import { field, flag, matching } from '../../platform/yaml/fields.js';
import { SmithError } from '../../shared/errors.js';
import { type Drilling, drillKind } from '../drill-kind.js';
import { CODE_SLOT, paceFields, sendEach, sendSeconds, spreadSeconds, timeoutOf, withCode } from '../events.js';

const SOCKET = /^(?:unix(?:gram)?:(?:\/\/)?)?(\.{0,2}\/\P{Cc}{1,100})$/u;
const SERVER = /^(?<way>udp:\/\/|tcp:\/\/|@@?)?(?<host>\w[\w.-]*|\[[\da-f:.]+\])(?::(?<port>\d{1,5}))?\/?$/i;
const FACILITY = 'auth|authpriv|cron|daemon|ftp|lpr|mail|news|syslog|user|uucp|local[0-7]';
const LEVEL = 'emerg|alert|crit|err|error|warn|warning|notice|info|debug';

type Syslog = { socket: string } | { protocol: 'udp' | 'tcp'; server: string; port: number };

function readSyslog(value: unknown): Syslog | undefined {
  if (flag().safeParse(value).data) return { socket: '/dev/log' };
  const written = typeof value === 'string' ? value.trim() : '';
  const [, socket] = SOCKET.exec(written) ?? [];
  if (socket) return { socket };
  const { way, host, port } = SERVER.exec(written)?.groups ?? {};
  // A bare word could as well be a socket's name.
  if (!host || !(way ?? port) || Number(port) < 1 || Number(port) > 65_535) return undefined;
  const protocol = /^(tcp|@@)/i.test(way ?? '') ? 'tcp' : 'udp';
  return { protocol, server: host.replace(/^\[|\]$/g, ''), port: Number(port ?? 514) };
}

const schema = z
  .strictObject({
    type: z.literal('log'),
    path: filePath().optional().describe('An existing, readable file to append to, on Linux.'),
    syslog: field("true, a socket's path, udp://HOST:PORT or tcp://HOST:PORT", readSyslog, {
      type: ['boolean', 'string'],
    })
      .optional()
      .describe(
        "In place of path: true, a socket's path, udp://HOST:PORT or tcp://HOST:PORT. Needs util-linux's logger.",
      ),
    line: matching(
      /^[^\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]{1,2000}$/, // eslint-disable-line no-control-regex
      'one line of up to 2000 characters, in quotes if it has a brace or a colon',
    ).describe('The line to write.'),
    tag: matching(/^\w[\w./-]{0,47}$/, "a program's name, such as sshd")
      .optional()
      .describe('For syslog. Default: smith.'),
    priority: matching(new RegExp(`^(${FACILITY})\\.(${LEVEL})$`), 'a facility and a level, such as auth.warning')
      .optional()
      .describe('For syslog. Default: user.notice.'),
    via: COMMON_KEYS.via,
    ...paceFields,
  })
  .superRefine((spec, context) => {
    const refuse = (path: string[], message: string): void => context.addIssue({ code: 'custom', path, message });
    if (!spec.path && !spec.syslog) refuse([], 'needs path, for a file, or syslog');
    if (spec.path && spec.syslog) refuse(['syslog'], 'cannot be set beside path. Keep one of them');
    if (spec.path?.includes(CODE_SLOT)) refuse(['path'], `must name a file that exists. Put ${CODE_SLOT} in line`);
    for (const key of ['tag', 'priority'] as const)
      if (spec.path && spec[key]) refuse([key], 'is only for syslog. For a file, write it into line');
    if (spec.via?.ssh_config && !spec.via.ssh) refuse(['via', 'ssh_config'], 'needs ssh beside it');
  });

type Spec = z.output<typeof schema>;

/** The line is only ever an argument of the shell's own printf, so it is on no command line, and nothing parses it. */
const SCRIPT = `
export LC_ALL=C
${ANSWERS}
to_file() {
  [ -e "$path" ] || refuse 'The log file does not exist, or is hidden from this user. Check path: Smith creates no file.'
  [ -f "$path" ] || refuse 'The path is not a regular file. For a socket, use syslog.'
  [ -r "$path" ] && [ -w "$path" ] || refuse 'This user may not read and write the log file. Allow that, or use via: {sudo: true}.'
  # Held open, so that a rotation at this moment cannot make the append create a file.
  command exec 3<"$path" && [ -f /proc/self/fd/3 ] || refuse 'The log file could not be opened. That needs Linux.'
  must_be_allowed "$(readlink /proc/self/fd/3)"
  [ "$verb" = write ] || return 0
  form='%s\\n'
  [ -z "$(tail -c 1 /proc/self/fd/3)" ] || form='\\n%s\\n'
  printf "$form" "$line" >>/proc/self/fd/3 || refuse 'The line could not be written. The disk may be full.'
}

to_syslog() {
  logger --version >/dev/null 2>&1 || refuse 'Writing to syslog needs the logger of util-linux. Install it there.'
  if [ -n "$socket" ]; then
    [ -S "$socket" ] || refuse 'There is no socket of syslog there. Start the daemon, or check the path under syslog.'
    must_be_allowed "$(readlink -f -- "$socket")"
    set -- --socket "$socket" --socket-errors=on
  else
    set -- "--$protocol" --server "$server" --port "$port" --rfc5424=notq
  fi
  [ "$verb" = write ] || set -- "$@" --no-act
  # logger splits a line that is over --size, and only warns when it could not send.
  said=$(printf '%s\\n' "$line" | logger "$@" --size 16384 --tag "$tag" --priority "$priority" 2>&1) && [ -z "$said" ] ||
    refuse 'Syslog could not be reached. Check its address, and that the daemon listens there.'
}

if [ -n "$path" ]; then to_file; else to_syslog; fi
answer done
`;

function call(verb: 'examine' | 'write', spec: Spec, { home, code }: Drilling): Promise<void> {
  const { path = '', syslog, line, tag = 'smith', priority = 'user.notice', via } = spec;
  const values = { ...viaValues(via), path, socket: '', ...syslog, tag, priority, line: withCode(line, code) };
  const words = [SCRIPT, verb, ...Object.entries(values).map(([key, value]) => `${key}=${value}`)];
  // Anybody can read a command line, so the launcher gets its arguments from variables.
  const variables = Object.fromEntries(words.map((word, index) => [`word${index}`, word]));
  const launcher = `set -- ${words.map((_, index) => `"$word${index}"`).join(' ')}${LAUNCHER}`;
  const env = {
    ...minimalEnvironment(via?.ssh ? ['SSH_AUTH_SOCK'] : []),
    ...variables,
    // A line has no expiry, and leaves no note.
    SMITH_FAULT_TTL_SECONDS: '0',
    SMITH_RUN_STATE_DIR: '/dev/null',
  };
  return new Promise((resolve, reject) => {
    const options = { cwd: home, env, timeout: Math.ceil(timeoutOf(spec) * 1000) };
    execFile('/bin/sh', ['-c', launcher], options, (error, output) => {
      if (!error) return resolve();
      reject(new SmithError(ownRefusal(output, [SCRIPT, LAUNCHER]) ?? "The log's host gave no answer in time."));
    });
  });
}

export const logDrill = drillKind<Spec, null>({
  schema,
  skipsRule: false,
  carriesCode: ({ line }) => line.includes(CODE_SLOT),
  sendSeconds,
  spreadSeconds,
  names: ({ path, syslog, via }) => ({
    path: path ? [path] : [],
    syslog: syslog ? ['socket' in syslog ? syslog.socket : syslog.server] : [],
    via: hostNamesIn(via),
  }),

  async plan(spec, drilling) {
    await call('examine', spec, drilling);
    return { notes: null };
  },

  send: (spec, drilling) => sendEach(spec, () => call('write', spec, drilling)),
});
