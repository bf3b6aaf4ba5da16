#!/bin/sh
# Usage: nftables.sh inject|restore|check tcp|udp PORT
# Drops what arrives for one port, before NAT can send it elsewhere or after NAT has sent it there.
# The rules have a table to themselves, and the kernel ends the fault when its time is up.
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
  chain prerouting { type filter hook prerouting priority -150; $protocol dport @blocked fib daddr type local drop; }
  chain input { type filter hook input priority -10; $protocol dport @blocked drop; }
}
RULES
    ;;
  restore) nft "$clear" ;;
  check)
    nft list tables >/dev/null || exit 2
    case $(nft "list table $table" 2>/dev/null) in *elements*@blocked*) ;; *) exit 1 ;; esac
    ;;
  *) exit 2 ;;
esac
