export type ProbeStatus = 'up' | 'degraded' | 'down' | 'unknown';

/** How far a source's clock may differ from Smith's. */
export const CLOCK_SKEW_MS = 2000;

/** Why a source gave no answer. */
export interface Unknown {
  /** `unreadable`: the source failed. `missing` and `stale`: it answered, without this probe or with an old sample. */
  cause: 'unreadable' | 'missing' | 'stale';
  /** Smith's own words, such as "answered HTTP 500". Never text from the source, an address or a secret. */
  detail: string;
}

/** One answer of a probe. For `must_deny`, `up` is denied and `down` got through. */
export type Sample =
  | {
      status: Exclude<ProbeStatus, 'unknown'>;
      /** Epoch ms at which the sample was made: the source's own time, or the start of a direct check. */
      sampledAt: number;
      latencyMs: number | null;
    }
  | ({ status: 'unknown' } & Unknown);

export type AlertState = 'firing' | 'silenced' | 'inhibited' | 'muted' | 'pending' | 'resolved';

/** An alert that matches the target exactly. Its labels and text stay in the adapter. */
export interface SeenAlert {
  state: AlertState;
  /** Epoch ms, or null where the source gives no time. */
  beganAt: number | null;
}

export type AlertReading = { status: 'read'; alerts: SeenAlert[] } | ({ status: 'unknown' } & Unknown);
