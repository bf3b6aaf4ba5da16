// This module is the entry point of the process that sends a drill or ends it. As with any action, whoever stops the run
// can find that process and end it, so nothing is sent after a stop.

import { orNothing, replaceFile } from '../platform/files.js';
import { drillKindOf } from './drill-kinds.js';
import { drillingOf, type Order, problemFrom } from './steps.js';

const { spec, target, seed, plan, problemFile } = JSON.parse(process.env.SMITH_DRILL ?? '') as Order;
delete process.env.SMITH_DRILL;

try {
  const [kind, drilling] = [drillKindOf(spec), drillingOf(target, process.cwd(), seed)];
  const ttlSeconds = Number(process.env.SMITH_FAULT_TTL_SECONDS);
  await (plan ? kind.send(spec, drilling, plan, ttlSeconds) : kind.lasting?.end(spec, drilling));
  process.exit(0);
} catch (error) {
  orNothing(() => replaceFile(problemFile, problemFrom(error), { durable: false }));
  process.exit(1);
}
