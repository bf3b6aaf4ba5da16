// This module is the `haproxy` fault, which takes one server out of its pool through HAProxy's runtime API.
import * as z from 'zod';
import { choice, matching } from '../../platform/yaml/fields.js';
import { COMMON_KEYS, faultKind } from '../fault-kind.js';

/** The last part of a path goes into an address of socat's, in which most punctuation has a meaning. */
const SOCKET = /^(([^\x00-\x1f\x7f]*\/)?[\w.@+-]+|([\w.-]+|\[[\da-fA-F:.]+\]):\d{1,5})$/; // eslint-disable-line no-control-regex

// HAProxy gives a server's administrative state as bits. An operator sets 1 (maint) or 8 (drain), each of which clears
// the other. 4 only records that the configuration said "disabled".
//
// Only a server that was ready gets a note. It is HAProxy's process id, and the socket's whole path for when the
// working folder is gone.
const script = `
case $socket in /*) ;; */*) socket=./$socket ;; *:*) ;; *) socket=./$socket ;; esac

ask() (
  [ -S "$socket" ] || [ -z "$note" ] || socket=\${note#* }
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

process_id() { ask 'show info' | sed -n 's/^Pid: //p'; }

# Idle is a server that is out of rotation, or has had no session though its turn should have come. Before a run has
# sent any request, a backend with no session at all is only new.
is_idle() {
  ask "show stat \${server%/*} 6 -1" | awk -F , -v name="\${server#*/}" -v verb="$verb" '
    $2 == name { sessions = $8; status = $18; weight = $19; is_backup = $21 }
    $2 == "BACKEND" { all_sessions = $8; active = $20 }
    END {
      if (status == "") exit 1
      if (status !~ /^(UP|no check)/ || weight == 0 || (is_backup && active > 0)) exit 0
      exit !(sessions == 0 && (all_sessions > 3 * active || (all_sessions == 0 && verb == "inject")))
    }'
}

look() {
  read_state
  [ -n "$bits$note" ] || refuse 'HAProxy has no such server. Write server as BACKEND/SERVER, as its configuration has them.'
  [ $((\${bits:-0} & bit)) != 0 ]
}

prepare() {
  ! look && [ $((bits & ~4)) = 0 ] || refuse 'The server is in maintenance or draining already. Make it ready first.'
  [ "$(ask 'show cli level')" = admin ] || refuse 'The socket may not change a server. Give it "level admin".'
  ! is_idle || remark took_no_traffic
  case $socket in ./*) note="$(process_id) $(pwd -P)/$socket" ;; *) note="$(process_id) $socket" ;; esac
  thing="$(readlink -e "$socket" || echo "$socket") $server"
}

change() { set_state "$mode"; }

undo() {
  if look; then
    # A new process starts with the fault only if it has read it from a file.
    [ "$(process_id)" = "\${note%% *}" ] || [ $((bits & 4)) != 0 ] || remark state_was_saved
    set_state ready && ! look
    return
  fi
  [ -n "$bits" ] || refuse 'HAProxy no longer has this server, so it cannot be made ready. Put it back in its backend.'
}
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
  needs: 'socat, awk, and the right to write to the socket',
  expiresByItself: false,
  env: [],
  script,
  values: ({ socket, server, mode = 'maint' }) => ({ socket, server, mode, bit: mode === 'maint' ? 1 : 8 }),
  mode: ({ mode = 'maint' }) => mode,
  names: ({ server }) => ({ server: server.split('/') }),
});
