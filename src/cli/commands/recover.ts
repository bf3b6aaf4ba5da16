import { EXIT, type ExitCode } from '../../domain/errors.js';
import { oneLine } from '../../domain/text.js';
import { recover, type Recovery } from '../../run/recover.js';
import { type GlobalOptions, osUser, requireRoot } from '../context.js';
import { printProgress, printResult } from '../output.js';
import { mark, wrap } from '../render/screen.js';

function describe({ target, restore_confirmed, detail, record }: Recovery): string {
  const result = restore_confirmed
    ? `${target} is restored, and its recovery confirmed.`
    : `Recovery of ${target} is NOT confirmed: ${detail}.`;
  return `${mark(restore_confirmed)} ${wrap(`${result}${record ? ` Commit ${record} and the audit log.` : ''}`, 4)}`;
}

export default async function recoverCommand(options: GlobalOptions): Promise<ExitCode> {
  const recovered = await recover(requireRoot(options), osUser(), (line) => printProgress(oneLine(line)));
  printResult(
    options,
    { recovered },
    () => recovered.map(describe).join('\n') || 'Nothing is stranded, and every recovery is confirmed.',
  );
  return recovered.every(({ restore_confirmed }) => restore_confirmed) ? EXIT.ok : EXIT.unrecovered;
}
