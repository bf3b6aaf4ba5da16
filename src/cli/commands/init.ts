// This module is `smith init`, which makes a root.
import { scaffold } from '../../adapters/config/scaffold.js';
import { rootAt } from '../../adapters/root/root.js';
import { EXIT, type ExitCode } from '../../domain/errors.js';
import type { GlobalOptions } from '../context.js';
import { printResult } from '../output.js';
import { renderScaffold } from '../render/setup.js';

export default function init(options: GlobalOptions): ExitCode {
  const root = rootAt(options.root || process.env.SMITH_ROOT || '.');
  const files = scaffold(root);
  printResult(options, { root: root.dir, ...files }, () => renderScaffold(root, files));
  return EXIT.ok;
}
