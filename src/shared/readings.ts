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
  /** It fires, and is to count only once a person has acknowledged it. */
  | 'unacknowledged'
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
  /** Tells it from every other alert, where the source lists its labels. */
  labelsHash?: string;
  /** What holds it back, such as "the alert SiteDown". */
  heldBackBy?: string[];
  /** How long the source keeps its notice back. An open group has had its first, and sends the next at its interval. */
  grouping?: { waitMs: number; intervalMs: number; isOpen: boolean };
  /** Where its notices go. The last is due `spreadMs` after the first. */
  outlets?: { receivers: string[]; kinds: string[]; spreadMs: number };
  /** It fired, at an urgency that pages nobody. */
  pagesNobody?: true;
  /** The names of those to whom the source sent it. */
  notified?: string[];
  /** Who said that they had it, and when. */
  acknowledged?: { by: string; at: number };
  /** When its notice was made, if that repeats an alert which began earlier. */
  noticedAt?: number;
  /** A later notice in the same reading resolves it. */
  hasEnded?: true;
  /** It is a notice of an alert that none of the target's sources of states would list. */
  isOutOfSight?: true;
  /** It is `unrecognised` text, which may be an alert in words that Smith was not told of. */
  isUnclear?: true;
}

/** What a source has counted of its own sending. A notice is begun once, and tried until it is accepted or given up. */
export interface AttemptCounts {
  /** Tells one process from another, whose counts cannot be compared. */
  startedAt: number;
  /** Another member may be the one that sends. */
  isClustered: boolean;
  /** `kind` is an integration's, such as `slack`. With no `receiver`, the count is of all who use that kind. */
  counts: { counter: 'begun' | 'given_up' | 'tried' | 'failed'; kind: string; receiver?: string; value: number }[];
}

/** `attempts` are from just before the alerts were listed. */
export type AlertReading =
  (Clocked & { status: 'read'; alerts: SeenAlert[]; attempts?: AttemptCounts }) | ({ status: 'unknown' } & Unknown);
