import type { AlertReading, Sample } from '../../domain/readings.js';

// Every read is bounded in time and size, and never rejects: a source that cannot be read gives `unknown`.

export interface Probe {
  read(): Promise<Sample>;
}

export interface AlertSource {
  type: string;
  /** Whether an alert here reached people, and did not only fire. */
  showsDelivery: boolean;
  /**
   * The alerts that match the target. A source of states lists all that are open, however old; a source of events
   * lists those from `sinceMs` on.
   */
  read(sinceMs: number): Promise<AlertReading>;
}

/** Everything that Smith reads of one target. */
export interface Sources {
  probe: Probe;
  service: Probe;
  mustDeny: Probe | undefined;
  alerts: AlertSource[];
}
