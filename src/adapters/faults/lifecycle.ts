// This module holds the shell code that all kinds of fault share: the note of the prior state, the expiry, and the order
// of the steps. It runs on the host of the fault, around a kind's four functions (see `kind.ts`).
//
// A run has these files there:
//   note      the prior state, written before anything is changed
//   timer     the process that restores when the time is up
//   returned  the command that makes the fault has come back, whether it worked or not
//   ending    a restore has begun
//   over      the fault is undone, so nothing is to be changed again
//
// An inject can outlive its ssh, and so run beside a restore. Each writes its own file before it reads the other's.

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

answer() { printf '\\nsmith: %s\\n' "$1"; exit 0; }
refuse() { printf '\\nsmith: %s\\n' "$1"; exit 2; }
installed() { command -v "$1" >/dev/null; }
mark() { true >"$files.$1"; }
marked() { [ -e "$files.$1" ]; }
digest() { printf %s "$1" | cksum | tr ' ' _; }

# Sets state, parent and birth for a live process. A pid is reused, but never with the same birth.
inspect() {
  stat=$(cat "/proc/$1/stat" 2>/dev/null) && read -r boot </proc/sys/kernel/random/boot_id || return 1
  set -- \${stat##*) }
  state=$1 parent=$2 ticks=\${20} birth=\${20}@$boot
  [ "$state" != Z ] && [ "$state" != X ]
}
is_alive() { [ $# = 2 ] && inspect "$1" && [ "$birth" = "$2" ]; }

# Starts a verb in a session of its own, under titles for its thing and its run, and returns once it has called settle.
detach() { [ "$(verb=$1 setsid sh -c 'eval "$script"' "smith-$1-$2." "smith-$1-of-$(digest "$run")." </dev/null 2>/dev/null &)" = settled ]; }
settle() { inspect $$ && echo "$$ $birth" >"$files.$verb" && echo settled && exec >/dev/null || exit 2; }
titled() { grep -ls "[s]mith-$1-$2[.]" /proc/[0-9]*/cmdline | cut -d / -f 3; }
is_detached() { [ -n "$(titled "$1" "$2")" ]; }
dismiss() {
  set -- $(cat "$files.$1" 2>/dev/null)
  while is_alive "$@"; do kill -s KILL -- "-$1" || ! is_alive "$@" || return 1; done
}
`;

const VERBS = `
examine() {
  [ -r /proc/self/stat ] && installed setsid ||
    refuse 'A built-in fault needs Linux, with setsid. Run it on such a host, with via: {ssh: HOST}.'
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
answer done
`;

export const withLifecycle = (kindScript: string): string => HELPERS + kindScript + VERBS;
