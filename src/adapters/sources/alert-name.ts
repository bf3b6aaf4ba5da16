// This module finds the names of alerts. A name goes into records, so one that could hold an address is left out.

const PLAIN_NAME = /^(?:[\p{L}\p{N}_ ()[\]%<>=,'+-]|[:.](?= )){1,100}$/u;
/** Cloud hosts are named after their address, as in `ip-10-0-0-1`. */
const DASHED_ADDRESS = /\d+([-_]\d+){3}/;
const CAMEL_CASE = /(?<![a-zA-Z\d.-])[A-Z][A-Za-z\d]{0,60}?[a-zA-Z\d][A-Z][a-z][A-Za-z\d]{0,60}/g;
/** What tells `NodeDown` from `WireGuard`. */
const TROUBLE =
  /Down|High|Low|Fail|Err|Un[a-z]|Miss|Absent|Full|Fill|Latency|Slow|Too|No[tA-Z]|Crash|Expir|Stuck|Lag|Lost|Dead|Out|Off|Usage|Load|Pressure|Degraded|Alert|Burn|Restart|Throttl/;

export const alertName = (name: unknown): string | undefined =>
  typeof name === 'string' && PLAIN_NAME.test(name) && !DASHED_ADDRESS.test(name) ? name : undefined;

/** The different words in a text that are written as alerts' names are, such as `NodeDown`. A thrown error is not one. */
export const alertNamesIn = (text: string): string[] =>
  [...new Set(text.match(CAMEL_CASE))].filter((name) => TROUBLE.test(name) && !/(Error|Exception)$/.test(name));
