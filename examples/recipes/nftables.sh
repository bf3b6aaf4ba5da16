#!/bin/sh
# Usage: nftables.sh inject|restore|check tcp|udp PORT
# Drops what arrives for one port. The rule has a table to itself, and the kernel ends the fault when its time is up.
set -eu
PATH=$PATH:/usr/sbin
protocol=$2 port=$3 table="inet smith_$2_$3"

# Adding the table first makes deleting it safe when it does not exist.
clear="add table $table; delete table $table"

case $1 in
  inject)
    nft -f - <<RULES
$clear
table $table {
  set blocked { type inet_service; flags timeout; elements = { $port timeout ${SMITH_FAULT_TTL_SECONDS%.*}s }; }
  chain input { type filter hook input priority -10; $protocol dport @blocked drop; }
}
RULES
    ;;
  restore) nft "$clear" ;;
  check) nft "list set $table blocked" 2>/dev/null | grep -q elements ;;
  *) exit 2 ;;
esac
