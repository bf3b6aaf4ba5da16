// This module holds what a source can answer. Whatever Smith does not recognise is `unknown`.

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

/** What a source saw at baseline, which its later reads are held against. Only that source understands it. */
export type Reference = Record<string, string | number | boolean>;

interface Clocked {
  /** The source's clock less Smith's, where the reply shows it to be off by more than `CLOCK_SKEW_MS`. */
  skewMs?: number;
}

/** One answer of a probe. */
export type Sample =
  | (Clocked & {
      status: Exclude<ProbeStatus, 'unknown'>;
      /** Epoch ms at which the sample was made: the source's own time, or the start of a direct check. */
      sampledAt: number;
      latencyMs: number | null;
      /** Why it is not `up`, as a clause in Smith's own words, such as "answered HTTP 301". */
      why?: string;
      reference?: Reference;
    })
  | ({ status: 'unknown' } & Unknown);

/** What came of one request that must be denied. */
export type Denial =
  | {
      status: 'denied' | 'through';
      /** A few words that hold no address, such as "HTTP 401" or "connection refused". */
      answer: string;
      reference?: Reference;
    }
  | ({ status: 'unknown' } & Unknown);

export type AlertState =
  | 'firing'
  | 'silenced'
  | 'inhibited'
  | 'muted'
  | 'pending'
  | 'resolved'
  /** It fires, and its route leads to nobody. */
  | 'unrouted'
  /** The rule or monitor itself failed, so the alert says nothing of the target. */
  | 'rule_error'
  /** It names the target, and is nothing that Smith knows as an alert. */
  | 'unrecognised';

/** An alert that matches the target exactly. Its labels and text stay in the adapter. */
export interface SeenAlert {
  state: AlertState;
  /** Epoch ms, or null where the source gives no time. For a notice, when that notice was made. */
  beganAt: number | null;
  /** The rule's or monitor's name, where the source gives one that can hold no address. */
  name?: string;
  /** It fired, at an urgency that pages nobody. */
  pagesNobody?: true;
  /** When its notice was made, if that repeats an alert which began earlier. */
  noticedAt?: number;
  /** A later notice in the same reading resolves it. */
  hasEnded?: true;
  /** It is a notice of an alert that none of the target's sources of states would list. */
  isOutOfSight?: true;
}

export type AlertReading = (Clocked & { status: 'read'; alerts: SeenAlert[] }) | ({ status: 'unknown' } & Unknown);
