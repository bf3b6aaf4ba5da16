// This module is the `network` fault, which drops the packets for one port with nftables.
// The rules have a table to themselves, and match through a set whose one element the kernel lets expire.
import { isIP } from 'node:net';
import * as z from 'zod';
import { choice, field, integer } from '../config/fields.js';
import { COMMON_KEYS, faultKind, SSH_HOST } from './kind.js';

function readPeer(value: unknown): string | undefined {
  const [peer, address = '', bits = '0'] = /^([\da-f:.]+)(?:\/([1-9]\d{0,2}))?$/i.exec(String(value).trim()) ?? [];
  return isIP(address) !== 0 && Number(bits) <= (isIP(address) === 4 ? 32 : 128) ? peer : undefined;
}

// A table's name says which fault it is and which run made it, so no run can delete another's.
const script = `
marks_the_platform=yes
prefix=smith_$(digest "$protocol $port $direction $peer")_
table=$prefix$(digest "$run")

list_tables() {
  installed nft || refuse 'nft is not installed where the fault runs. Install nftables.'
  tables=$(nft list tables) || refuse 'This user may not change the firewall. Add via: {sudo: true}.'
}

rules() {
  echo "create table inet $table"
  echo "add set inet $table live { type inet_service; flags timeout; elements = { $port timeout \${ttl}s }; }"
  [ "$direction" = out ] || chain input saddr
  [ "$direction" = in ] || chain output daddr
}
chain() {
  chance=
  [ "$loss_percent" = 100 ] || chance="numgen random mod 100 < $loss_percent"
  echo "add chain inet $table $1 { type filter hook $1 priority -10; }"
  echo "add rule inet $table $1 \${peer:+$family $2 $peer} $protocol dport @live $chance drop"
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
  list_tables
  for name in $tables; do
    case $name in "$prefix"*) ;; *) continue ;; esac
    live=$(nft list set inet "$name" live) || refuse 'The rules of the fault cannot be read.'
    case $live in *elements*) return 0 ;; esac
  done
  return 1
}

prepare() {
  ! look || refuse 'These packets are being dropped already, by another run.'
  ! cuts_ssh || refuse 'This would cut the ssh through which it is undone. Name a peer, or reach the host another way.'
  rules | nft --check -f - || refuse 'nftables does not accept the rules. It needs version 0.9 or later.'
  note=$table thing=$table
}

change() { rules | nft -f -; }

# Adding the table first makes deleting it safe when it is gone.
undo() {
  list_tables
  case $tables in *"$table"*) nft "add table inet $table; delete table inet $table" ;; esac
}
`;

export const networkFault = faultKind({
  schema: z.strictObject({
    type: z.literal('network'),
    protocol: choice(['tcp', 'udp']).describe('tcp or udp.'),
    port: integer({ min: 1, max: 65_535 }).describe('The port that the packets are addressed to.'),
    direction: choice(['in', 'out', 'both'], { inbound: 'in', outbound: 'out', ingress: 'in', egress: 'out' })
      .optional()
      .describe('in drops what arrives at this host, out what leaves it, or both. Default: in.'),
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
