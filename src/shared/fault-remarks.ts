// This module holds what a built-in fault can tell its run, beside whether it worked. A fault gives only the word, so
// nothing that a program printed reaches a record.

export const FAULT_REMARKS = {
  took_no_traffic:
    'The server took no traffic before the fault, as when it is a backup, is down or has weight 0. Taking it out proves no failover.',
  state_was_saved:
    "HAProxy was reloaded under the fault, and kept it through its server-state-file. Save the servers' state again, or the next start brings the fault back.",
  level_of_cgroup:
    "The fault runs in a cgroup with a memory limit, so its level is a share of that limit. A rule on the host's memory may not fire.",
  reload_failed: 'The unit failed to reload with the other content, so it may have kept what it had.',
  file_was_changed:
    "Somebody changed or removed the file under the fault, and that stays. Check that it holds nothing of the fault's. The original is beside it, in a folder .smith-fault-*: remove that when you are done.",
};

export type FaultRemark = keyof typeof FAULT_REMARKS;

/** The remarks in what a fault's script printed. */
export const remarksIn = (output: string): FaultRemark[] =>
  (Object.keys(FAULT_REMARKS) as FaultRemark[]).filter((word) => output.split('\n').includes(`remark: ${word}`));
