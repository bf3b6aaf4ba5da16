// This module is all that `smith doctor` asks of one target, on the host that can reach it.

import { earlierFaults } from '../evidence/trust.js';
import type { Root } from '../platform/root.js';
import { loadSettings } from '../registry/settings.js';
import type { Target } from '../shared/target.js';
import { linkTo, subjectOf } from '../zones/link.js';
import { checkForecast } from './alert-forecast.js';
import { type Check, checksOf, failed, ok, warn } from './check.js';
import { watchTarget } from './noise.js';
import { checkFault, checkTarget, pinningWarnings } from './target-checks.js';

/** With `watchSeconds`, it only watches the sources for that long. */
export async function examineHere(root: Root, target: Target, watchSeconds?: number): Promise<Check[]> {
  if (watchSeconds !== undefined) return watchTarget(target, root.home, watchSeconds);
  return [
    ...checksOf(target.id, 'pinned scripts', pinningWarnings(target, root).map(warn)),
    ...checksOf(target.id, 'fault', await checkFault(target, root.home)),
    ...(await checkTarget(target, root.home, () => earlierFaults(root, target.id))),
    ...checksOf(
      target.id,
      'forecast',
      await checkForecast(target, root.home, loadSettings(root).settings.coverage.ignore),
    ),
  ];
}

export async function examine(root: Root, target: Target, watchSeconds?: number): Promise<Check[]> {
  const { id, zone } = target;
  if (zone === undefined) return examineHere(root, target, watchSeconds);
  try {
    const checks = await linkTo(root, zone)('doctor', { ...subjectOf(root, target), watchSeconds });
    const agreed = watchSeconds === undefined ? [ok(`${zone} answers, and made the checks below.`)] : [];
    return [...checksOf(id, 'zone', agreed), ...checks];
  } catch (error) {
    return checksOf(id, 'zone', [failed(error)]);
  }
}
