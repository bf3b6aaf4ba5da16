// This module holds the demo's two nodes and the balancer in front of them.
import { createServer } from 'node:http';
import { LOOPBACK } from '../../adapters/system/ports.js';
import { statusFrom, type NodeName, NODES, type Plan, urlOf } from './plan.js';

/** A drained node is alive, and turns every request away. */
export function serveNode(plan: Plan, name: NodeName): void {
  let drained = false;
  createServer((request, response) => {
    const isCommand = request.method === 'POST';
    if (isCommand) drained = request.url === '/drain';
    response.writeHead(drained && !isCommand ? 503 : 200).end();
  }).listen(plan.ports[name], LOOPBACK);
}

/** Takes the nodes in turn, and tries the other when one fails. */
export function serveBalancer(plan: Plan): void {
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
