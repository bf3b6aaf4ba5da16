// This module holds the shell code that all kinds of fault share: the note of the prior state, the expiry, and the order
// of the steps. It runs on the host of the fault, around a kind's four functions (see `fault-kind.ts`). A run has these
// files there:
//   note      the prior state, written before anything is changed
//   timer     the process that restores when the time is up
//   alive     locked for as long as the timer lives, which shows even from another container
//   returned  the command that makes the fault has come back, whether it worked or not
//   ending    a restore has begun
//   remarks   what the run is to be told, which every later answer repeats
//   over      the fault is undone, so nothing is to be changed again
// An inject can outlive its ssh, and so run beside a restore. Each writes its own file before it reads the other's.

import { MAX_SENT_BYTES } from './fault-kind.js';
import { IS_SECRETS_PATH } from './hard-deny.js';

/** How a script that the launcher runs ends, and what it must refuse. */
export const ANSWERS = `
answer() { printf '\\nsmith: %s\\n' "$1"; exit 0; }
refuse() { printf '\\nsmith: %s\\n' "$1"; exit 2; }

# The hard deny, for where a path really leads: through its links, which the caller has resolved, and through a mount.
${IS_SECRETS_PATH}
must_be_allowed() {
  ! is_secrets_path "$({ echo "$1"; findmnt -n -o SOURCE -T "$1"; } | tr A-Z a-z)" ||
    refuse 'The path leads to the files of a secrets manager, and those are never targets. No setting lifts this.'
}
`;

const HELPERS = `
set -u
umask 077
# The loss of the link must not end a step halfway.
trap '' HUP PIPE
export PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin" LC_ALL=C
[ -n "$folder" ] || folder=$HOME/.local/state/smith/faults/$run
files=$folder/fault
note=$(cat "$files.note" 2>/dev/null)
# A kind sets this if its change carries the run's name, so that undo is safe with no note.
marks_the_platform=

${ANSWERS}
installed() { command -v "$1" >/dev/null; }
mark() { true >"$files.$1"; }
marked() { [ -e "$files.$1" ]; }
remark() {
  if [ "$verb" = examine ]; then printf '\\nremark: %s\\n' "$1"; else mkdir -p "$folder" && echo "remark: $1" >>"$files.remarks"; fi
}
digest() { printf %s "$1" | cksum | tr ' ' _; }

# Sets state, parent, group and birth for a live process. A pid is reused, but never with the same birth.
inspect() {
  stat=
  { while read -r part; do stat=$stat$part; done <"/proc/$1/stat"; } 2>/dev/null
  [ -n "$stat" ] && read -r boot </proc/sys/kernel/random/boot_id || return 1
  set -- \${stat##*) }
  state=$1 parent=$2 group=$3 ticks=\${20} birth=\${20}@$boot
  [ "$state" != Z ] && [ "$state" != X ]
}
is_alive() { [ $# = 2 ] && inspect "$1" && [ "$birth" = "$2" ]; }

# What lives in a namespace cannot be found from another, and that is not its end. The timer is where the fault is.
namespace() { readlink "/proc/self/ns/$1"; }
must_share() {
  [ "$(namespace "$1")" = "$2" ] || ! marked alive || flock -n "$files.alive" true ||
    refuse 'The fault was made in another container or namespace. Restore it there, or wait for its expiry.'
}

# Starts a verb in a session of its own, under titles for its thing and its run, and returns once it has called settle.
# No title holds Smith's name, so that whoever ends Smith by name spares the expiry. Those of 0.2.0 did.
detach() { [ "$(verb=$1 setsid sh -c 'eval "$script"' "fault-$1-$2." "fault-$1-of-$(digest "$run")." </dev/null 2>/dev/null &)" = settled ]; }
settle() { inspect $$ && echo "$$ $birth" >"$files.$verb" && echo settled && exec >/dev/null || exit 2; }
titled() { grep -Els "(fault|smith)-$1-$2[.]" /proc/[0-9]*/cmdline | cut -d / -f 3; }
is_detached() { [ -n "$(titled "$1" "$2")" ]; }
dismiss() {
  set -- $(cat "$files.$1" 2>/dev/null)
  while is_alive "$@"; do kill -s KILL -- "-$1" || ! is_alive "$@" || return 1; done
}
`;

const VERBS = `
examine() {
  [ -r /proc/self/stat ] && installed setsid && installed flock ||
    refuse 'A built-in fault needs Linux, with setsid and flock. Run it on such a host, with via: {ssh: HOST}.'
  prepare
  thing=$(digest "$type $thing")
  ! is_detached timer "$thing" ||
    refuse 'An earlier run has a fault on this that was not restored. Run "smith recover" there, or wait for its expiry.'
  place=$folder
  until [ -e "$place" ]; do place=$(dirname "$place"); done
  [ -w "$place" ] || refuse 'The prior state could not be written down. Give the user a home folder that it can write.'
}

inject() {
  [ -z "$note" ] && ! marked ending || refuse 'This run has been injected or restored already.'
  examine
  mkdir -p "$folder" && printf '%s\\n' "$note" >"$files.new" && mv "$files.new" "$files.note" ||
    refuse 'The prior state could not be written down, so nothing was changed.'
  sync "$files.note" "$folder" 2>/dev/null
  detach timer "$thing" || refuse 'The expiry could not be armed, so nothing was changed.'
  if marked ending; then dismiss timer; refuse 'A restore came first, so nothing was changed.'; fi
  (change)
  changed=$?
  mark returned
  if marked ending; then
    rm -f "$files.over"
    (restore) || detach timer "$thing"
    refuse 'A restore overtook the inject.'
  fi
  [ $changed = 0 ] || exit 2
}

restore() {
  mkdir -p "$folder" && mark ending
  note=$(cat "$files.note" 2>/dev/null)
  [ -n "$note" ] || ! marked note || refuse 'The note of the prior state cannot be read.'
  [ -n "$note" ] || wake_timer || refuse 'The note of the prior state is lost, and the timer has not restored yet.'
  if [ -n "$marks_the_platform" ] || { [ -n "$note" ] && ! marked over; }; then
    undo || refuse 'The fault could not be undone.'
    # The request of a command that was cut short may still be on its way.
    [ -z "$note" ] || marked returned || { sleep 1 && undo; } || refuse 'The fault could not be undone.'
  fi
  # With no note, a timer that is out of sight may still have work to do.
  [ -z "$note" ] || mark over
  dismiss timer
}

# The folder may have been deleted under a live fault. The timer then has the only copy of the note.
wake_timer() {
  for found in $(titled timer-of "$(digest "$run")"); do kill -TERM "$found"; done
  for attempt in $(seq 50); do
    is_detached timer-of "$(digest "$run")" || return 0
    sleep 0.2
  done
  return 1
}

check() {
  if look; then answer present; fi
  # A thing that is being stopped may be out of service well before it says so.
  [ -z "$note" ] || marked returned || marked over || refuse 'The inject is under way.'
  answer absent
}

# It keeps the note in memory, in case the folder is deleted. Told to end, as at a shutdown, it restores first.
timer() {
  trap 'ttl=0' TERM
  exec 9>>"$files.alive"
  flock -s 9
  settle
  marked over || { sleep "$ttl" & wait $! || kill $!; }
  for attempt in $(seq 720); do
    if marked over || (undo); then mark over; exit; fi
    sleep 5
  done
}

# On another host, nobody else clears away the folders of runs that are long over.
tidy() {
  find "$HOME/.local/state/smith/faults" -name fault.over -mtime +7 2>/dev/null |
    while IFS= read -r old; do rm -f "\${old%.over}".* && rmdir "\${old%/*}"; done
}

"$verb"
[ "$verb" != inject ] || [ -z "$ssh_host" ] || tidy
! marked remarks || { echo; cat "$files.remarks"; }
answer done
`;

export const withLifecycle = (kindScript: string): string => HELPERS + kindScript + VERBS;

// The launcher takes a fault's script to where it runs: here, or through sudo and ssh. The script and its values travel
// on standard input, so the line that a remote shell parses is always the same.

/** Reads `name=value` lines up to an empty one, and then the script. It is one line, which any login shell passes on. */
const RECEIVER =
  'export connection="$1"; while IFS= read -r pair && [ -n "$pair" ]; do export "$pair"; done; ' +
  'script=$(cat); export script; eval "$script"';

/** Each call makes a connection of its own, which neither asks a question nor waits for long on a dead link. */
const SSH_OPTIONS = [
  'BatchMode=yes',
  'ConnectTimeout=5',
  'ServerAliveInterval=2',
  'ServerAliveCountMax=3',
  'ControlPath=none',
  'ClearAllForwardings=yes',
  'RemoteCommand=none',
].map((option) => `-o ${option}`);

/** In the run's folder on Smith's host, wherever and as whoever the fault runs. */
export const REMARKS_FILE = 'fault-remarks';

/**
 * Its arguments are the script, the verb, and the values. Only the script's own last line counts as an answer: sudo and
 * a login shell also exit with 0 and 1, which would read as present and absent. `-k` keeps sudo from relying on a
 * password that was typed a moment ago, and that will have lapsed by the restore.
 */
export const LAUNCHER = `
script=$1 verb=$2 receiver='${RECEIVER}' send= sent=
shift 2
for pair; do
  case $pair in ssh_host=* | ssh_config=* | sudo=* | send=*) export "$pair" ;; esac
done
folder=$SMITH_RUN_STATE_DIR
[ -z "$ssh_host" ] || folder=
# The restore must reach the same host, whatever becomes of the checkout.
pinned=$SMITH_RUN_STATE_DIR/ssh_config
if [ -n "$ssh_config" ] && [ "$verb" = inject ]; then
  cp -- "$ssh_config" "$pinned.new" && mv "$pinned.new" "$pinned" || exit 2
fi
[ ! -e "$pinned" ] || ssh_config=$pinned
if [ -f "$send" ] && [ -r "$send" ] && [ "$verb" != restore ]; then
  sent=:$(head -c ${MAX_SENT_BYTES + 1} <"$send" | base64 | tr -d '\\n')
fi
journals=\${XDG_STATE_HOME:-$HOME/.local/state}
as_root=\${sudo:+sudo -n -k -H}

deliver() {
  if [ -z "$ssh_host" ]; then $as_root sh -c "$receiver" smith-fault ''; return; fi
  ssh -T -a -x \${ssh_config:+-F "$ssh_config"} ${SSH_OPTIONS.join(' ')} -- "$ssh_host" \\
    "$as_root sh -c '$receiver' smith-fault \\"\\$SSH_CONNECTION\\""
}

seconds=$((\${SMITH_FAULT_TTL_SECONDS%.*} + 1))
reply=$(printf '%s\\n' "$@" "verb=$verb" "ttl=$seconds" "folder=$folder" "journals=$journals" "sent=$sent" \\
  "run=\${SMITH_RUN_STATE_DIR##*/}" '' "$script" | deliver)
status=$?
printf '%s\\n' "$reply"
case $verb/$reply in
  inject/*'remark: '* | restore/*'remark: '*) printf '%s\\n' "$reply" | grep '^remark: ' >>"$SMITH_RUN_STATE_DIR/${REMARKS_FILE}" ;;
esac
case $verb/$reply in
  check/*'smith: absent') exit 1 ;;
  check/*'smith: present' | */*'smith: done') exit 0 ;;
  *'smith: '*) ;;
  *)
    if [ -n "$ssh_host" ] && { [ $status = 255 ] || [ -z "$sudo" ]; }; then
      echo 'smith: ssh could not run a command there. It needs a key that takes no passphrase or is in the agent, and a known host key.'
    elif [ -n "$sudo" ]; then
      echo 'smith: sudo did not run sh. It must allow that with no password.'
    fi
    ;;
esac
exit 2
`;
