#!/bin/sh
# Usage: expire.sh arm NAME COMMAND...   Runs COMMAND after SMITH_FAULT_TTL_SECONDS, unless it is disarmed first.
#        expire.sh disarm NAME
# For faults that have no expiry of their own. The timer outlives Smith, but not the host that it runs on.
set -eu
token=$HOME/.smith-timer-$(printf %s "$2" | tr -c 'A-Za-z0-9-' _)

# A timer whose token is gone or replaced steps down, so that it cannot cut a later run's fault short.
timer='
  while read -r armed <"$token" && [ "$armed" = "$deadline" ]; do
    if [ "$(date +%s)" -ge "$deadline" ]; then eval "exec $command"; fi
    sleep 1
  done'

case $1 in
  arm)
    deadline=$(($(date +%s) + ${SMITH_FAULT_TTL_SECONDS%.*} + 1))
    echo "$deadline" >"$token"
    shift 2
    # The timer gets everything through its environment, so that whoever ends Smith by name spares it.
    command= count=0
    for word; do
      count=$((count + 1))
      export "word$count=$word"
      command="$command \"\$word$count\""
    done
    export token deadline command
    setsid sh -c "$timer" </dev/null >/dev/null 2>&1 &
    ;;
  disarm) rm -f "$token" ;;
  *) exit 2 ;;
esac
