// This module holds the TCP and command checks of `must_deny`.

import * as z from 'zod';
import { NetworkFailure } from '../http/failure.js';
import { openSocket } from '../http/socket.js';
import { commandFields, runCommand } from './command.js';
import { atEveryAddress, denialFields, denialKind, isSilence, judgeNoAnswer, unsure, waiting } from './denial.js';
import { tcpFields } from './direct.js';

export const tcpDenial = denialKind({
  schema: z.strictObject({ ...tcpFields, ...denialFields }),
  mostWaiting: 1000,
  read: (spec, _, fault) =>
    atEveryAddress(spec.host, spec, fault, (address, under) =>
      waiting(spec, under, spec.silence_denies === true || isSilence(under?.baseline.how), async (signal) => {
        try {
          (await openSocket(address, spec.port, signal)).destroy();
          return { status: 'through', answer: 'connection accepted' };
        } catch (error) {
          if (error instanceof NetworkFailure) return judgeNoAnswer(error, spec, under?.baseline.how);
          throw error;
        }
      }),
    ),
});

export const commandDenial = denialKind({
  schema: z.strictObject({ type: z.literal('command'), ...commandFields, ...denialFields }),
  mostWaiting: 64,
  read: (spec, { home }, fault) =>
    waiting(spec, fault, spec.silence_denies === true, async (signal) => {
      // A script whose address is empty fails to connect, and would call that a denial.
      const unset = spec.env?.find((name) => !process.env[name]);
      if (unset) return unsure(`needs the variable ${unset}, which is not set`);
      const { exit } = await runCommand(spec, home, signal);
      if (exit === 0) return { status: 'denied', answer: 'exit 0', reference: { how: 'answered' } };
      if (exit === 1) return { status: 'through', answer: 'exit 1' };
      if (exit === 'timeout')
        return fault ? { status: 'denied', answer: 'no answer' } : unsure('did not answer in time');
      const ending = exit === 'signal' ? 'was killed' : `exited ${exit}`;
      return unsure(`has a program that ${ending}; it must exit 0 for denied, or 1 for through`);
    }),
});
