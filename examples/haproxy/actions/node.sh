#!/bin/sh
# Usage: node.sh kill|start|is-dead NODE
# "start" is a restore, so it is safe to run twice, and when "kill" never ran.
set -eu
PATH=$PATH:/usr/sbin
cd "$(dirname "$0")/../../../lab"
verb=$1 node=$2

is_running() { [ -f "$node.pid" ] && kill -0 "$(cat "$node.pid")" 2>/dev/null; }

case $verb in
  kill)
    if is_running; then kill -KILL "$(cat "$node.pid")"; fi
    rm -f "$node.pid"
    ;;
  start)
    if is_running; then exit 0; fi
    grep "^$node " nodes.txt | {
      read -r _ address config
      NODE=$node ADDRESS=$address haproxy -D -p "$node.pid" -f "$config"
    }
    ;;
  is-dead) ! is_running ;;
  *) exit 2 ;;
esac
