#!/bin/sh
# Usage: process.sh inject|restore|check PID_FILE
# Freezes a process. It keeps its ports open and answers nothing, which a TCP check does not notice.
set -eu
expire=$(dirname "$0")/expire.sh
name=process-$(printf %s "$2" | cksum | cut -d ' ' -f 1)
# A supervisor may rewrite or remove the pid file during the fault, so the frozen process is noted here.
noted=$HOME/.smith-$name

pid_in() {
  pid=$(cat "$1" 2>/dev/null) || return 1
  # To kill, 0 and a negative number mean whole groups of processes. 1 is init.
  case $pid in '' | 0* | 1 | *[!0-9]*) return 1 ;; esac
  echo "$pid"
}

refuse() {
  echo "$1 must hold the id of one process, other than init." >&2
  exit 2
}

pids=$(pid_in "$noted" || true; pid_in "$2" || true)

is_frozen() {
  for pid in $pids; do
    if ps -o stat= -p "$pid" | grep -q '^T'; then return 0; fi
  done
  return 1
}

# A wrapper such as sudo stops itself when its child stops, and does not go on when the child does.
wrappers_of() {
  while above=$(ps -o ppid= -p "$1") && ps -o comm= -p $above | grep -Eqx 'sudo|su|runuser|nsenter|unshare'; do
    echo $above
    set -- $above
  done
}

case $1 in
  inject)
    pid=$(pid_in "$2") || refuse "$2"
    if grep -Eqs "^NSpid:.*[0-9][[:space:]]$pid$" /proc/[0-9]*/status; then
      echo "A process in a container has the same id there, and may have written $2." >&2
      exit 2
    fi
    # What could not be woken is not stopped.
    kill -0 "$pid" $(wrappers_of "$pid")
    echo "$pid" >"$noted"
    "$expire" arm "$name" "$0" restore "$2"
    kill -STOP "$pid"
    ;;
  restore)
    # A process that has ended needs no thawing.
    for pid in $pids; do
      for one in "$pid" $(wrappers_of "$pid"); do kill -CONT "$one" || ! ps -p "$one" >/dev/null || exit 1; done
    done
    rm -f "$noted"
    "$expire" disarm "$name"
    ;;
  check)
    [ -n "$pids" ] || refuse "$2"
    is_frozen
    ;;
  *) exit 2 ;;
esac
