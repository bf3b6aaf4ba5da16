#!/bin/sh
# Usage: drain.sh drain|ready POOL NODE
# "ready" is a restore, so it is safe to run twice, and when "drain" never ran.
set -eu
cd "$(dirname "$0")/../../../lab"

# HAProxy redirects whether or not it obeyed. Only the redirect's address tells which.
curl --silent --show-error --max-time 5 --noproxy '*' --unix-socket control.sock \
  --data "action=$1&b=$2&s=$3" --write-out '%{redirect_url}' http://localhost/ |
  grep -E 'st=(DONE|NONE)'
