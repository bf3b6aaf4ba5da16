// This module names the state of a target's files, so that a PASS or an approval counts only for the files that it saw.

import { Inference } from '../../compat/inferred-files.js';
import type { Root } from '../../platform/root.js';
import type { Target } from '../../shared/target.js';
import { declaredFiles } from './declared.js';
import { Survey } from './survey.js';

export interface Scripts {
  /** Of the files together. Null where there are none. */
  scriptsHash: string | null;
  /** One for each file, of its path from the root and its content. */
  fileDigests: string[];
  /** Those that an approval covers. */
  shownDigests: string[];
}

/** For many targets at one moment: it reads each file once. */
export function scriptsReader(root: Root, survey = new Survey(root)): (target: Target) => Scripts {
  const inference = new Inference(survey);
  return (target) => {
    if (!target.files) return inference.scriptsOf(target);
    const files = declaredFiles(target, survey);
    const digests = files.map(survey.digestOf).sort();
    return { scriptsHash: survey.hashOf(files), fileDigests: digests, shownDigests: digests };
  };
}
