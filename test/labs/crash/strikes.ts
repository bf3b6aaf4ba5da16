import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { signalGroup } from '../../../src/platform/processes.js';
import { until } from '../../support/wait.js';
import type { Rig } from './rig.js';

async function killWorker({ smith }: Rig) {
  smith.worker.child.kill('SIGKILL');
  await smith.worker.done;
}

async function startWorker({ smith }: Rig) {
  smith.worker = await smith.startWorker();
}

async function killServer({ smith }: Rig) {
  process.kill(smith.server!.pid, 'SIGKILL');
  await smith.server!.exited;
}

const killCommand = ({ cli }: Rig) => void cli.child.kill('SIGKILL');
const killFailsafe = ({ journal }: Rig) => void (journal.failsafe && signalGroup(journal.failsafe.process, 'SIGKILL'));
const freezeWorker = ({ smith }: Rig) => void smith.worker.child.kill('SIGSTOP');

async function wakeWorker({ smith }: Rig) {
  // Past every heartbeat, and past the whole rescue if there is a fault.
  await sleep(4000);
  await until('the rescue to finish', () => !existsSync(smith.root.inflight)).finally(() =>
    smith.worker.child.kill('SIGCONT'),
  );
}

const together =
  (...hits: ((rig: Rig) => void | Promise<void>)[]) =>
  async (rig: Rig) =>
    void (await Promise.all(hits.map((hit) => hit(rig))));

/** The run may have ended by itself before a late strike. */
const unlessOver = (rig: Rig) => (error: unknown) => {
  if (!rig.journal.closed) throw error;
};

async function reset(rig: Rig) {
  const { events } = await rig.handle.fetchHistory();
  const points = events!.filter((event) => event.workflowTaskCompletedEventAttributes);
  await rig.smith.client.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: rig.runId },
    workflowTaskFinishEventId: points[rig.choice % points.length]!.eventId,
    requestId: randomUUID(),
    reason: 'a strike',
  });
}

/** `hit` strikes, and `follow` comes at once. `heal` comes only after the fault is gone and the run is recorded. */
export const STRIKES = {
  'worker killed and restarted': { hit: killWorker, follow: startWorker },
  'worker killed, with a standby': { needsStandby: true, hit: killWorker },
  'worker killed for good': { hit: killWorker, heal: startWorker },
  'worker frozen, then woken': { hit: freezeWorker, follow: wakeWorker },
  'server killed and restarted': { hit: killServer, follow: (rig) => rig.startServer('same') },
  'server killed for good': { hit: killServer, heal: (rig) => rig.startServer('new') },
  'cancelled twice': {
    async hit(rig) {
      await rig.handle.cancel().catch(unlessOver(rig));
      await rig.handle.cancel().catch(unlessOver(rig));
    },
  },
  terminated: { hit: async (rig) => void (await rig.handle.terminate().catch(unlessOver(rig))) },
  reset: { hit: reset },
  'kill switch': {
    async hit({ smith }) {
      await smith.client.workflow.getHandle('smith-control').signal('kill');
      await until('KILL_SWITCH', () => existsSync(smith.root.killSwitch));
    },
  },
  'command killed': { hit: killCommand },
  'failsafe killed': {
    // Before the inject there is none yet, so it is killed as soon as it appears.
    hit: killFailsafe,
    async follow(rig) {
      await until('a failsafe', () => rig.journal.failsafe ?? rig.journal.closed);
      killFailsafe(rig);
    },
  },
  // The attached command is all that is left to restore.
  'worker and failsafe killed': { hit: together(killWorker, killFailsafe), heal: startWorker },
  'worker, failsafe and command killed': { hit: together(killWorker, killFailsafe, killCommand), follow: startWorker },
  'worker and server killed': {
    hit: together(killWorker, killServer),
    heal: (rig) => rig.startServer('same').then(() => startWorker(rig)),
  },
  'server and failsafe killed': { hit: together(killServer, killFailsafe), heal: (rig) => rig.startServer('same') },
  'worker frozen and failsafe killed': { hit: together(freezeWorker, killFailsafe), follow: wakeWorker },
} satisfies Record<
  string,
  { needsStandby?: true } & Partial<Record<'hit' | 'follow' | 'heal', (rig: Rig) => void | Promise<void>>>
>;

export type Strike = keyof typeof STRIKES;
