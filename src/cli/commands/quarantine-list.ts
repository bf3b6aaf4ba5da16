// This module is `smith quarantine list`.
import { listQuarantines } from '../../adapters/clones/quarantine.js';
import { EXIT, type ExitCode } from '../../domain/errors.js';
import { type GlobalOptions, requireRoot } from '../context.js';
import { printResult } from '../output.js';
import { quarantineScreen } from '../render/quarantine.js';

export default function quarantineList(options: GlobalOptions): ExitCode {
  const quarantines = listQuarantines(requireRoot(options));
  printResult(options, quarantines, () => quarantineScreen(quarantines));
  return EXIT.ok;
}
