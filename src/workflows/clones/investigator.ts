// This module is the investigator's work: it looks into a target after an anomaly.
import type { InvestigatorActivities } from '../../activities/clones/investigator.js';
import { anomaliesIn, type Anomaly, type Subject } from '../../domain/clones/clone.js';
import { evidenceIn, groundsForQuarantine } from '../../domain/clones/investigation.js';
import type { RoleWork } from './role-work.js';

export function investigator(tools: InvestigatorActivities): RoleWork {
  async function investigate(subject: Subject, reported: Anomaly[]): Promise<void> {
    const dossier = await tools.gatherDossier(subject);
    const details = evidenceIn(dossier);
    const grounds = groundsForQuarantine(dossier, reported);
    if (grounds) await tools.proposeQuarantine(subject, grounds, details);

    const cause = reported.length > 0 ? ` after ${reported.join(', ')}` : '';
    const summary = `Looked into ${subject.target}${cause}: ${grounds ? 'it should be quarantined' : 'no grounds for a quarantine'}.`;
    await tools.writeCloneReport({ result: 'investigated', ...subject, summary, details });
  }

  return {
    awaits: () => 'the next anomaly in its scope',
    async open() {
      for (const subject of await tools.targetsToInvestigate()) await investigate(subject, []);
    },
    async take(event) {
      const anomalies = anomaliesIn(event);
      if (anomalies.length > 0) await investigate({ target: event.target, run_id: event.run_id }, anomalies);
    },
  };
}
