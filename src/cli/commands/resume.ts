// This module is `smith resume`, which lifts the kill switch.
import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { ask } from '../ask.js';
import { type GlobalOptions, osUser } from '../context.js';
import { printProgress, printResult } from '../output.js';
import { urgentLines } from '../render/status.js';

interface ResumeOptions extends GlobalOptions {
  reason: string;
  by?: string;
}

export default async function resume(options: ResumeOptions): Promise<ExitCode> {
  const { reason, by = osUser() } = options;
  if (reason.trim() === '') throw new SmithError('--reason is empty. Say why it is safe to run again.', EXIT.usage);
  const lifted = await ask(options, 'resume', { by, reason });
  urgentLines(await ask(options, 'status', null)).forEach(printProgress);
  printResult(options, { kill_switch: { engaged: false, reason: null }, lifted }, () =>
    lifted ? 'The kill switch is lifted.' : 'The kill switch was not engaged.',
  );
  return EXIT.ok;
}
