/**
 * The contract between the runtime and whatever keeps its data.
 *
 * A store keeps _records_. Each has an owner, an ordered log, a keyed journal
 * and at most one lease. Threads, workflow checkpoints, idempotency keys and
 * replay logs are all records, so a store knows nothing of any of them.
 *
 * Every `value` and `summary` is the output of `JSON.stringify`. Ids, owners
 * and journal keys may be any string, U+0000 and lone surrogates included, and
 * are compared exactly. Times are epoch milliseconds on the store's own clock.
 * @module
 */

/** What a record is for. Ids are unique within a kind. */
export type RecordKind = "thread" | "run" | "request" | "stream" | "user";

/** Names one record. */
export interface RecordKey {
  /** What the record is for. */
  readonly kind: RecordKind;
  /** At most 256 characters. */
  readonly id: string;
}

/** A record without its log and journal. */
export interface RecordHead extends RecordKey {
  /** The user who created it, or `null` for an anonymous caller. */
  owner: string | null;
  /** When it was first acquired. */
  createdAt: number;
  /** When a commit last changed more than its lease. */
  updatedAt: number;
  /** A small description, for listings. */
  summary: string | null;
  /** The highest `seq` ever appended, or 0. Truncating does not lower it. */
  lastSeq: number;
  /** Whether a lease on it is in force. */
  leased: boolean;
}

/**
 * The right to write one record. The token is the fence: once another token
 * has acquired the record, or the record is gone, this one can write nothing.
 */
export interface Lease extends RecordKey {
  /** Unique to one acquisition. */
  readonly token: string;
  /** How long after an acquire, commit or renewal others are kept out. */
  readonly ttl: number;
}

/** What the holder of a lease learns whenever it uses it. */
export interface LeaseState {
  /** `false` once the lease was released, taken over or its record removed. */
  held: boolean;
  /** The latest {@link Store.signal} sent to this lease. */
  signal?: string;
}

/** One item of a record's log. */
export interface LogEntry {
  /** Chosen by the writer: a positive integer above every earlier one. */
  seq: number;
  /** JSON text. */
  value: string;
}

/** Makes a journal entry findable across records. */
export type Tag = "approval" | "usage" | "job";

/** One item of a record's journal. */
export interface JournalEntry {
  /** Unique within the record. At most 1,024 characters. */
  key: string;
  /** JSON text. */
  value: string;
  /** See {@link Store.listTagged}. */
  tag?: Tag;
}

/** A journal entry as {@link Store.listTagged} finds it. */
export interface TaggedEntry extends JournalEntry {
  /** The record that holds it. */
  record: RecordHead;
  /** A positive integer, given when the entry gained its tag and kept while it has it. Later is higher. */
  position: number;
}

/** Writes to one record, applied all together or not at all, in the order listed. */
export interface Change {
  /** Drops the log's entries from this `seq` on. */
  truncateFrom?: number;
  /** Adds to the log. */
  append?: readonly LogEntry[];
  /** Removes journal entries. No key is also in `set`. */
  unset?: readonly string[];
  /** Adds or replaces journal entries, tag included. No key comes twice. */
  set?: readonly JournalEntry[];
  /** Replaces the summary. A string in its `threadId` field is indexed, for {@link ListQuery.threadId}. */
  summary?: string;
  /** A pinned record is never purged or evicted. Records start unpinned. */
  pinned?: boolean;
  /** `release` ends the lease; `remove` deletes the whole record. */
  end?: "release" | "remove";
}

/** The answer to {@link Store.acquire}. */
export type Acquisition =
  | { status: "acquired"; head: RecordHead; journal: JournalEntry[] }
  /** The owner differs; another lease is in force; there is no such record. */
  | { status: "denied" | "busy" | "missing" };

/** A stretch of a log. */
export interface LogRange {
  /** Only entries with a higher `seq`. */
  after?: number;
  /** Only entries with a lower `seq`. */
  before?: number;
  /** At most this many. */
  limit?: number;
  /** Whether `limit` keeps the newest entries rather than the oldest. */
  newest?: boolean;
}

/** One consistent view of a record. Parts not asked for are empty. */
export interface Snapshot {
  /** The record itself. */
  head: RecordHead;
  /** Oldest first. */
  log: LogEntry[];
  /** In no particular order. */
  journal: JournalEntry[];
}

/** Which records {@link Store.list} gives. */
export interface ListQuery {
  /** Their kind. */
  kind: RecordKind;
  /** Only this owner's; `null` is the anonymous one. Left out, everyone's. */
  owner?: string | null;
  /** With `owner`: only those whose summary has this `threadId`, found without reading the others. */
  threadId?: string;
  /** At most this many. */
  limit: number;
  /** The last record of the previous page. */
  after?: { updatedAt: number; id: string };
}

/**
 * Keeps records, for one process or many. A store connects on first use. Run
 * `storeConformance` from `@cognikit/core/testing` on your own.
 */
export interface Store {
  /**
   * Takes the lease, unless another that has not expired is in force. The
   * owner is checked first. With `create`, a missing record is made for `owner`.
   * Acquiring again with the token in force succeeds.
   */
  acquire(
    lease: Lease,
    options: { owner: string | null; create: boolean },
  ): Promise<Acquisition>;

  /**
   * Applies `change` durably and extends the lease, or does nothing if the
   * lease is not held. An expired lease is held until another takes over. A
   * commit that ends the lease answers `held: true`. An append whose `seq` is
   * not above `lastSeq` rejects the whole change.
   */
  commit(lease: Lease, change: Change): Promise<LeaseState>;

  /**
   * Makes the lease last at least two thirds of its `ttl` more. Each run calls
   * this about once a second to hear signals, so it must be cheap.
   */
  renew(lease: Lease): Promise<LeaseState>;

  /**
   * Leaves a word for the lease in force, which no later lease hears.
   * @returns Whether there was one that had not expired.
   */
  signal(key: RecordKey, signal: string): Promise<boolean>;

  /** Reads a record without a lease. */
  read(
    key: RecordKey,
    parts?: { log?: LogRange; journal?: boolean },
  ): Promise<Snapshot | undefined>;

  /** Lists records by `updatedAt`, newest first, with ties in a fixed order. */
  list(query: ListQuery): Promise<RecordHead[]>;

  /** Lists the entries with a tag, of all records, by rising `position`. */
  listTagged(
    tag: Tag,
    page: { limit: number; after?: number },
  ): Promise<TaggedEntry[]>;

  /**
   * Removes the records of a kind that have not been updated for `age`
   * milliseconds or more, except those that are leased or pinned.
   * @returns How many.
   */
  purge(kind: RecordKind, age: number): Promise<number>;

  /**
   * Removes every record of one owner, leased and pinned ones too.
   * @returns How many.
   */
  erase(owner: string): Promise<number>;

  /** Resolves if the store can be used now. */
  ping(): Promise<void>;

  /** Frees what the store itself opened. A client that it was given stays open. */
  close(): Promise<void>;
}
