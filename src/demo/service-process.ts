// This module is the program behind every process and action of the demo's service: two nodes, a balancer, and
// stand-ins for Prometheus and Alertmanager.

import { createServer } from 'node:http';
import { LOOPBACK } from '../platform/ports.js';
import { stateOf } from '../platform/processes.js';
import {
  killPart,
  type NodeName,
  NODES,
  type PartName,
  type Plan,
  readPlan,
  startPart,
  statusFrom,
  untilStarted,
  urlOf,
} from './service-control.js';

/** A drained node is alive, and turns every request away. */
function serveNode(plan: Plan, name: NodeName): void {
  let drained = false;
  createServer((request, response) => {
    const isCommand = request.method === 'POST';
    if (isCommand) drained = request.url === '/drain';
    response.writeHead(drained && !isCommand ? 503 : 200).end();
  }).listen(plan.ports[name], LOOPBACK);
}

/** Takes the nodes in turn, and tries the other when one fails. */
function serveBalancer(plan: Plan): void {
  const turn = [...NODES];
  const forward = async (): Promise<number> => {
    for (const node of [...turn.reverse()]) {
      if ((await statusFrom(urlOf(plan, node))) === 200) return 200;
    }
    return 502;
  };
  createServer((_request, response) => {
    void forward().then((status) => response.writeHead(status).end());
  }).listen(plan.ports.balancer, LOOPBACK);
}

const [verb, part] = process.argv.slice(2) as [string, PartName];
const plan = readPlan();

async function serve(): Promise<void> {
  setInterval(() => stateOf(plan.owner) === 'ended' && process.exit(), 1000);
  // Loaded only here, so that a node and an action start quickly.
  if (part === 'prometheus') await (await import('./stand-in-prometheus.js')).servePrometheus(plan);
  else if (part === 'alertmanager') (await import('./stand-in-alertmanager.js')).serveAlertmanager(plan);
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
