#!/bin/sh
# Usage: router.sh TUNNEL PORTAL LEDGER
# The edge's routing daemon. The portal's route goes through east while east answers, and otherwise through west.
# WireGuard routes by allowed-ips, and giving an address to one peer takes it from the other.
set -eu
tunnel=$1 portal=$2 ledger=$3

route() { wg set "$tunnel" peer "$(cat "$1.pub")" allowed-ips "$2"; }

route west "10.77.0.3,$ledger"
current=none
while [ -e "/sys/class/net/$tunnel" ]; do
  # Ask through the tunnel: a handshake still looks recent well into an outage.
  if curl --silent --max-time 1 --output /dev/null http://10.77.0.2/; then best=east; else best=west; fi
  case $best in
    "$current") ;;
    east) route east "10.77.0.2,$portal" ;;
    west) route west "10.77.0.3,$ledger,$portal" ;;
  esac
  current=$best
  sleep 0.5
done
