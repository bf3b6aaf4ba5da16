// This module is the host's two clocks. The monotonic one is the same for every process of one boot.

import { hostname, uptime } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '../../domain/journal/clock.js';
import { sha256 } from '../files/digest.js';
import { readHead } from '../files/files.js';

/** Without an id from the kernel, the minute in which the host started names the boot. */
const boot =
  readHead('/proc/sys/kernel/random/boot_id', 64) || `${hostname()} ${Math.round((Date.now() / 1000 - uptime()) / 60)}`;

export const systemClock: Clock = {
  boot: sha256(boot).slice(0, 12),
  wallMs: () => Date.now(),
  monotonicMs: () => Number(process.hrtime.bigint()) / 1e6,
  sleep: (ms) => sleep(ms),
};
