// This module runs the HAProxy lab until Ctrl-C.
import { runInForeground } from '../lab/foreground.js';
import { startLab } from './lab.js';

await runInForeground(
  startLab,
  [
    'dry-run web-node-killed     # the gates and the plan; touches nothing',
    'run web-node-killed         # PASS',
    'run web-node-slow           # PASS: only the latency alert can see it',
    'run web-node-drained        # FAIL: the alert rule has a blind spot',
    'run reports-no-spare        # ABORTED: the pool has one node',
    'run admin-fails-open        # ABORTED: strangers get in',
    'run billing-fails-closed    # asks for approval, then PASS',
    'run monitoring-reload-fails # PASS: a file is swapped, and put back',
    'run host-cpu-busy           # PASS: a load at idle priority',
    'report --out report.html',
  ],
  8080,
);
