#!/bin/sh
# Usage: expire.sh arm NAME COMMAND...   Runs COMMAND after SMITH_FAULT_TTL_SECONDS, unless it is disarmed first.
#        expire.sh disarm NAME
# For faults that have no expiry of their own. The timer outlives Smith, but not the host that it runs on.
set -eu
verb=$1 token=$HOME/.smith-timer-$(printf %s "$2" | tr -c 'A-Za-z0-9-' _)

case $verb in
  arm)
    deadline=$(($(date +%s) + ${SMITH_FAULT_TTL_SECONDS%.*} + 1))
    echo "$deadline" >"$token"
    name=$2 && shift 2
    setsid "$0" wait "$name" "$deadline" "$@" </dev/null >/dev/null 2>&1 &
    ;;
  wait)
    deadline=$3 && shift 3
    # A timer whose token is gone or replaced steps down, so that it cannot cut a later run's fault short.
    while [ "$(cat "$token")" = "$deadline" ]; do
      if [ "$(date +%s)" -ge "$deadline" ]; then exec "$@"; fi
      sleep 1
    done
    ;;
  disarm) rm -f "$token" ;;
  *) exit 2 ;;
esac
