#!/bin/sh
# Usage: haproxy.sh inject|restore SOCKET POOL/SERVER
# Takes one server out of its pool, through a "stats socket ... level admin".
set -eu
socket=$2 server=$3 expire=$(dirname "$0")/expire.sh

set_state() {
  # HAProxy answers with a blank line when it obeys. Failure is only text, so the reply has to be read.
  reply=$(echo "set server $server state $1" | socat -t 5 stdio "unix-connect:$socket")
  [ -z "$reply" ] || { echo "$reply" >&2 && exit 1; }
}

case $1 in
  inject)
    "$expire" arm "haproxy-$server" "$0" restore "$socket" "$server"
    set_state maint
    ;;
  restore)
    set_state ready
    "$expire" disarm "haproxy-$server"
    ;;
  *) exit 2 ;;
esac
