// This module warns of a source whose clock is off, since its samples and alerts would seem too old or too new.

import { describeSkew } from '../adapters/sources/open-probe.js';

export const skewWarnings = ({ skewMs }: { skewMs?: number }): string[] =>
  skewMs
    ? [
        `Its clock is ${describeSkew(skewMs)}, so a run can misjudge what came after the inject or the restore. Set both clocks by NTP.`,
      ]
    : [];
