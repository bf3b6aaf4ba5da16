// This module is the command `smith recover`.

import { EXIT, type ExitCode, SmithError } from '../../domain/errors.js';
import { oneLine } from '../../domain/text.js';
import { markMended, recover } from '../../run/recover.js';
import { type GlobalOptions, osUser, requireRoot } from '../context.js';
import { printProgress, printResult } from '../output.js';
import { recoveryExitCode, recoveryLine } from '../render/recovery.js';

interface RecoverOptions extends GlobalOptions {
  mended?: boolean;
  reason?: string;
  by?: string;
}

export default async function recoverCommand(options: RecoverOptions): Promise<ExitCode> {
  const { mended = false, reason = '', by = osUser() } = options;
  if (mended !== (reason.trim() !== ''))
    throw new SmithError(
      '--mended and --reason go together. Say how the fault was undone, for the audit log.',
      EXIT.usage,
    );
  const [root, who] = [requireRoot(options), oneLine(by, 100)];
  const say = (line: string): void => printProgress(oneLine(line));
  const recovered = await (mended ? markMended(root, who, reason, say) : recover(root, who, say));
  printResult(
    options,
    { recovered },
    () => recovered.map(recoveryLine).join('\n') || 'Nothing is stranded, and every recovery is confirmed.',
  );
  return recoveryExitCode(recovered);
}
