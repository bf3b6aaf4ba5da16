#!/bin/sh
# Usage: uplink.sh down|up|is-down NODE
# Pulls out, or puts back, the cable under a node's tunnel. "up" is safe to run twice, and when "down" never ran.
set -eu
PATH=$PATH:/usr/sbin:/sbin
# The lab names its namespaces after its root.
namespace=$(basename "$(cd "$(dirname "$0")/../../.." && pwd)")-$2

case $1 in
  down | up) ip -n "$namespace" link set dev uplink "$1" ;;
  is-down)
    if_up=$(ip -n "$namespace" link show dev uplink up) || exit 2
    [ -z "$if_up" ]
    ;;
  *) exit 2 ;;
esac
