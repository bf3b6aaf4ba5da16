// This module is the `network` fault, which drops the packets for one port with nftables.
// The rules have a table to themselves, and match through a set whose one element the kernel lets expire.
import { isIP } from 'node:net';
import * as z from 'zod';
import { choice, field, integer } from '../../platform/yaml/fields.js';
import { COMMON_KEYS, faultKind, SSH_HOST } from '../fault-kind.js';

function readPeer(value: unknown): string | undefined {
  const [peer, address = '', bits = '0'] = /^([\da-f:.]+)(?:\/([1-9]\d{0,2}))?$/i.exec(String(value).trim()) ?? [];
  return isIP(address) !== 0 && Number(bits) <= (isIP(address) === 4 ? 32 : 128) ? peer : undefined;
}

// A table's name says which fault it is and which run made it, so no run can delete another's. The note is the network
// namespace that holds it.
const script = `
marks_the_platform=yes
prefix=smith_$(digest "$protocol $port $direction $peer")_
table=$prefix$(digest "$run")

list_tables() {
  installed nft || refuse 'nft is not installed where the fault runs. Install nftables.'
  tables=$(nft list tables) || refuse 'This user may not change the firewall. Add via: {sudo: true}.'
}

# Rules about NAT switch connection tracking on, which a host without NAT may have no room for.
has_nat() { nft list chains | grep -q 'type nat' || grep -qsx nat /proc/net/ip_tables_names /proc/net/ip6_tables_names; }

chain() { echo "add chain inet $table $1 { \${2:+type $2 hook $1 priority $3;} }"; }
rule() { echo "add rule inet $table $*"; }

# A packet counts by the address and port that it had before NAT, or has after it, and takes its chance only once.
rules() {
  chance= from=\${peer:+$family saddr $peer} to=\${peer:+$family daddr $peer}
  [ "$loss_percent" = 100 ] || chance="numgen random mod 100 < $loss_percent"
  translated="meta l4proto $protocol ct status dnat ct direction original"
  echo "create table inet $table"
  echo "add set inet $table live { type inet_service; flags timeout; elements = { $port timeout \${ttl}s }; }"
  chain prerouting filter -150
  [ "$direction" = out ] || inward
  [ "$direction" = in ] || outward
}

inward() {
  chain input filter -10
  if has_nat; then
    rule prerouting "$from $protocol dport @live fib daddr type local $chance drop"
    rule input "$from $translated ct original proto-dst != $port $protocol dport @live $chance drop"
  else
    rule input "$from $protocol dport @live $chance drop"
  fi
}

# The kernel tells a sender of UDP at once that its packet was dropped, which a lost peer never does. So such a packet
# is turned back to this host, after the host's own rules have seen it, and dropped as it arrives.
outward() {
  chain output route 500
  chain lose
  if [ "$protocol" = tcp ]; then rule lose "$chance drop"; else
    chain turn_back
    rule lose "$chance goto turn_back"
    rule turn_back 'ip daddr set 127.0.0.1'
    rule turn_back 'ip6 daddr set ::1'
    rule turn_back 'udp dport set 0'
    rule prerouting 'iif lo udp dport 0 drop'
  fi
  rule output "$to $protocol dport @live goto lose"
  ! has_nat || rule output "$translated \${to:+ct original $to} ct original proto-dst @live goto lose"
}

number() { IFS=.; set -- $1; echo $(($1 << 24 | $2 << 16 | $3 << 8 | $4)); }
may_be_peer() {
  case $family,$1 in
    ip,*:* | ip6,*.*) return 1 ;;
    ip,*) [ $(($(number "$1") >> host_bits)) = $(($(number "\${peer%/*}") >> host_bits)) ] ;;
  esac
}

# The connection is the client's address and port, then the server's. It may also run inside a WireGuard tunnel.
cuts_ssh() {
  set -- $connection
  [ $# = 4 ] || return 1
  if [ "$protocol" = tcp ]; then [ "$direction" != out ] && [ "$port" = "$4" ] && may_be_peer "$1"; return; fi
  device=$(ip route get "$1" 2>/dev/null | sed -n 's/.* dev \\([^ ]*\\).*/\\1/p')
  listens=$(wg show "$device" listen-port 2>/dev/null) || return 1
  for endpoint in $(wg show "$device" endpoints | cut -f 2 | tr -d '[]'); do
    case $endpoint in *:*) may_be_peer "\${endpoint%:*}" || continue ;; *) continue ;; esac
    [ "$direction" = out ] || [ "$port" != "$listens" ] || return 0
    [ "$direction" = in ] || [ "$port" != "\${endpoint##*:}" ] || return 0
  done
  return 1
}

look() {
  [ -z "$note" ] || must_share net "$note"
  list_tables
  for name in $tables; do
    case $name in "$prefix"*) ;; *) continue ;; esac
    live=$(nft -n list table inet "$name") || refuse 'The rules of the fault cannot be read.'
    case $live in *dormant*) ;; *elements*@live*) return 0 ;; esac
  done
  return 1
}

prepare() {
  ! look || refuse 'These packets are being dropped already, by another run.'
  ! cuts_ssh || refuse 'This would cut the ssh through which it is undone. Name a peer, or reach the host another way.'
  rules | nft --check -f - || refuse 'nftables does not accept the rules. It needs version 0.9 or later.'
  note=$(namespace net) thing=$table
}

change() { rules | nft -f -; }

# Adding the table first makes deleting it safe when it is gone.
undo() {
  [ -z "$note" ] || must_share net "$note"
  list_tables
  case $tables in *"$table"*) nft "add table inet $table; delete table inet $table" ;; esac
}
`;

export const networkFault = faultKind({
  schema: z.strictObject({
    type: z.literal('network'),
    protocol: choice(['tcp', 'udp']).describe('tcp or udp.'),
    port: integer({ min: 1, max: 65_535 }).describe('The destination port.'),
    direction: choice(['in', 'out', 'both'], { inbound: 'in', outbound: 'out', ingress: 'in', egress: 'out' })
      .optional()
      .describe('in, out or both, as seen from this host. Default: in.'),
    peer: field('an IP address or a network, such as 10.0.0.7 or 10.0.0.0/24', readPeer, { type: 'string' })
      .optional()
      .describe('Only packets from or to this IP address or network. Default: any.'),
    loss_percent: integer({ min: 1, max: 100 }).optional().describe('The share of packets to drop. Default: 100.'),
    ...COMMON_KEYS,
  }),
  summary: 'Drops the packets for a port',
  needs: 'nft, and root',
  expiresByItself: true,
  env: [],
  script,
  values: ({ protocol, port, direction = 'in', peer = '', loss_percent = 100 }) => ({
    protocol,
    port,
    direction,
    peer,
    family: peer && (peer.includes(':') ? 'ip6' : 'ip'),
    host_bits: 32 - Number(peer.split('/')[1] ?? 32),
    loss_percent,
  }),
  mode: ({ loss_percent = 100 }) => (loss_percent === 100 ? 'drop' : 'loss'),
  names: () => ({}),
  // The plain case is caught here. The script sees the real connection, and catches the others.
  contradictions({ protocol, port, direction, peer, via }) {
    if (!via?.ssh || protocol !== 'tcp' || direction === 'out' || peer) return [];
    if (port !== Number(SSH_HOST.exec(via.ssh)?.groups?.port ?? 22)) return [];
    const message = 'This would cut the ssh through which the fault is undone.';
    return [{ path: ['port'], message, fix: "Name a peer other than Smith's host, or give via.ssh another port." }];
  },
});
