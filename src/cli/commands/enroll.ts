// This module is `smith enroll`, which turns an alerting rule into a registry entry. It saves only at its very end, so
// any refusal leaves the root as it was.
import { fromRoot } from '../../adapters/root/root.js';
import { EXIT, type ExitCode } from '../../domain/errors.js';
import { composeEntry } from '../../enroll/entry.js';
import { entryText, NoPlace, openRegistry, saveEntry, targetOf } from '../../enroll/registry-file.js';
import { notesOn, refuseSecretsManager, refuseUnusableFault } from '../../enroll/review.js';
import { requireRoot } from '../context.js';
import { type EnrollOptions, gatherEnrolment } from '../enroll-gather.js';
import { printProgress, printResult } from '../output.js';
import { enrolled, renderEnrolled } from '../render/enroll.js';
import { warning } from '../render/screen.js';

export default async function enroll(options: EnrollOptions, id?: string): Promise<ExitCode> {
  const root = requireRoot(options);
  const file = openRegistry(root);
  const enrolment = await gatherEnrolment(root, file, options, id);
  const { lines, assumed } = composeEntry(enrolment);
  const target = targetOf(file, lines);
  refuseSecretsManager(target);
  if (!options.print) await refuseUnusableFault(target, root.home);
  const notes = [...enrolment.notes, ...(await notesOn(target, enrolment.alert, root.home))];
  const result = enrolled(target, enrolment.alert, assumed, notes, fromRoot(root, root.registry));
  const entry = entryText(lines);

  if (options.print) {
    for (const note of notes) printProgress(warning(note));
    printResult(options, { ...result, saved: false, entry }, () => entry);
    return EXIT.ok;
  }
  try {
    await saveEntry(root, lines);
  } catch (error) {
    if (!(error instanceof NoPlace)) throw error;
    printResult(options, { error: error.message, entry }, () => entry);
    printProgress(`smith: ${error.message}`);
    return error.exitCode;
  }
  printResult(options, { ...result, saved: true }, () => renderEnrolled(result));
  return EXIT.ok;
}
