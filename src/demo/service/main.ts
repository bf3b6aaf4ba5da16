// This module is the program behind every process and action of the demo's service: `demo-service.js VERB PART`.
import { stateOf } from '../../adapters/system/processes.js';
import { killPart, startPart, untilStarted } from './control.js';
import { monitor } from './monitor.js';
import { statusFrom, type NodeName, readPlan, urlOf } from './plan.js';
import { serveBalancer, serveNode } from './servers.js';

const [verb, part] = process.argv.slice(2) as [string, NodeName | 'balancer' | 'monitor'];
const plan = readPlan();

async function serve(): Promise<void> {
  setInterval(() => stateOf(plan.owner) === 'ended' && process.exit(), 1000);
  if (part === 'monitor') await monitor(plan);
  else if (part === 'balancer') serveBalancer(plan);
  else serveNode(plan, part);
}

async function act(node: NodeName): Promise<void> {
  const url = urlOf(plan, node);
  if (verb === 'kill') killPart('.', node);
  else if (verb === 'start') {
    startPart('.', node);
    await untilStarted(node, async () => (await statusFrom(url)) === 200);
  } else if ((await statusFrom(url + verb, 'POST')) !== 200) process.exitCode = 1;
}

await (verb === 'serve' ? serve() : act(part as NodeName));
