// This module starts the WireGuard lab.
import { SmithError } from '../../src/shared/errors.js';
import { type Lab, startExample } from '../lab/lab.js';

export async function startLab(signal?: AbortSignal): Promise<Lab> {
  if (process.platform !== 'linux' || process.getuid?.() !== 0) {
    throw new SmithError('This lab makes network namespaces, so it needs root on Linux.');
  }
  const programs = {
    'wireguard-go': 'wireguard-go',
    wg: 'wireguard-tools',
    ip: 'iproute2',
    curl: 'curl',
    nft: 'nftables',
    ssh: 'openssh-client',
    sshd: 'openssh-server',
  };
  return startExample({ folder: new URL('.', import.meta.url), programs }, signal);
}
