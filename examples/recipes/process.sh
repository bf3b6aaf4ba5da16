#!/bin/sh
# Usage: process.sh inject|restore|check PID_FILE
# Freezes a process. It keeps its ports open and answers nothing, which a TCP check does not notice.
set -eu
pid=$(cat "$2") || exit 2
expire=$(dirname "$0")/expire.sh

case $1 in
  inject)
    "$expire" arm "process-$pid" "$0" restore "$2"
    kill -STOP "$pid"
    ;;
  restore)
    kill -CONT "$pid"
    "$expire" disarm "process-$pid"
    ;;
  check) ps -o stat= -p "$pid" | grep -q '^T' ;;
  *) exit 2 ;;
esac
