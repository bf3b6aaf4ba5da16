// This module is the `haproxy` fault, which takes one server out of its pool through HAProxy's runtime API.
import * as z from 'zod';
import { choice, matching } from '../config/fields.js';
import { COMMON_KEYS, faultKind } from './kind.js';

/** The last part of a path goes into an address of socat's, in which most punctuation has a meaning. */
const SOCKET = /^(([^\x00-\x1f\x7f]*\/)?[\w.@+-]+|([\w.-]+|\[[\da-fA-F:.]+\]):\d{1,5})$/; // eslint-disable-line no-control-regex

// HAProxy gives a server's administrative state as bits. An operator sets 1 (maint) or 8 (drain), each of which clears
// the other. 4 only records that the configuration said "disabled".
//
// Only a server that was ready gets a note. It is the socket's whole path, for when the working folder is gone.
const script = `
case $socket in /*) ;; */*) socket=./$socket ;; *:*) ;; *) socket=./$socket ;; esac

ask() (
  [ -S "$socket" ] || socket=\${note:-$socket}
  case $socket in
    */*) cd -P "\${socket%/*}/" && address=unix-connect:./\${socket##*/} || exit 1 ;;
    *) address=tcp:$socket ;;
  esac
  printf '%s\\n' "$1" | socat -T 5 -t 5 stdio "$address,connect-timeout=5,shut-none"
)

# Sets bits, to nothing if HAProxy has no such server.
read_state() {
  installed socat || refuse 'socat is not installed where the fault runs.'
  reply=$(ask "show servers state \${server%/*}") ||
    refuse 'The socket cannot be reached. Check socket, that HAProxy runs, and that this user may write to it.'
  case $reply in
    *srv_admin_state* | *'find backend'*) ;;
    *) refuse 'The socket did not answer as the stats socket of HAProxy does.' ;;
  esac
  bits=$(printf '%s\\n' "$reply" | while read -r _ _ _ name _ _ admin _; do
    case $admin in [0-9]*) [ "$name" != "\${server#*/}" ] || echo "$admin" ;; esac
  done)
}

# HAProxy obeys with an empty line. A failure is only text.
set_state() { reply=$(ask "set server $server state $1") && echo "$reply" >&2 && [ -z "$reply" ]; }

look() {
  read_state
  [ -n "$bits$note" ] || refuse 'HAProxy has no such server. Write server as BACKEND/SERVER, as its configuration has them.'
  [ $((\${bits:-0} & bit)) != 0 ]
}

prepare() {
  ! look && [ $((bits & ~4)) = 0 ] || refuse 'The server is in maintenance or draining already. Make it ready first.'
  [ "$(ask 'show cli level')" = admin ] || refuse 'The socket may not change a server. Give it "level admin".'
  case $socket in ./*) note=$(pwd -P)/$socket ;; *) note=$socket ;; esac
  thing="$(readlink -e "$socket" || echo "$socket") $server"
}

change() { set_state "$mode"; }

undo() { ! look || { set_state ready && ! look; }; }
`;

export const haproxyFault = faultKind({
  schema: z.strictObject({
    type: z.literal('haproxy'),
    socket: matching(SOCKET, 'the path of a socket, or HOST:PORT').describe(
      'A stats socket with level admin: its path, or HOST:PORT.',
    ),
    server: matching(/^[\w.:-]+\/[\w.:-]+$/, 'BACKEND/SERVER, such as web/b').describe(
      'The server, as BACKEND/SERVER.',
    ),
    mode: choice(['maint', 'drain'], { maintenance: 'maint' })
      .optional()
      .describe('maint also stops its health checks; drain only sends it nothing new. Default: maint.'),
    ...COMMON_KEYS,
  }),
  summary: 'Takes a server out of its pool',
  needs: 'socat, and the right to write to the socket',
  expiresByItself: false,
  env: [],
  script,
  values: ({ socket, server, mode = 'maint' }) => ({ socket, server, mode, bit: mode === 'maint' ? 1 : 8 }),
  mode: ({ mode = 'maint' }) => mode,
  names: ({ server }) => ({ server: server.split('/') }),
});
