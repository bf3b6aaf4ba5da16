// This module runs the WireGuard lab until Ctrl-C.
import { runInForeground } from '../lab/foreground.js';
import { startLab } from './lab.js';

await runInForeground(startLab, [
  'run mesh-redundant-node   # as root; PASS: the route moves to the other node',
  'run mesh-single-point     # as root; ABORTED: only one node leads to the ledger',
]);
