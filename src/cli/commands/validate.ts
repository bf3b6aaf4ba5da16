// This module is `smith validate`. Only problems change its exit code, and warnings do not.
import { validateRoot } from '../../adapters/config/validation.js';
import { fromRoot } from '../../adapters/root/root.js';
import { EXIT, type ExitCode } from '../../domain/errors.js';
import { type GlobalOptions, requireRoot } from '../context.js';
import { printResult } from '../output.js';
import { renderValidation } from '../render/setup.js';

export default function validate(options: GlobalOptions): ExitCode {
  const root = requireRoot(options);
  const validation = validateRoot(root);
  const valid = validation.problems.length === 0;
  printResult(options, { valid, ...validation }, () => renderValidation(validation, fromRoot(root, root.readme)));
  return valid ? EXIT.ok : EXIT.usage;
}
