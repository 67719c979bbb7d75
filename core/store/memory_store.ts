/**
 * A bounded store in the memory of one process.
 * @module
 */

// The contract is asynchronous, and `async` turns each throw into a rejection.
// deno-lint-ignore-file require-await

import { failure } from "../protocol/error.ts";
import { lastSeqAfter, threadOf, writesData } from "./change.ts";
import { MemoryRecord, type Tags } from "./memory_record.ts";
import { Chain, Ledger } from "./ordered.ts";
import type {
  Acquisition,
  Change,
  Lease,
  LeaseState,
  ListQuery,
  LogRange,
  RecordHead,
  RecordKey,
  RecordKind,
  Snapshot,
  Store,
  Tag,
  TaggedEntry,
} from "./store.ts";

/** Options of {@link inMemoryStore}. */
export interface InMemoryStoreOptions {
  /**
   * The size at which the store is full, counting two bytes a character and
   * the overhead of each record and entry. Work under way may exceed it.
   * @default 256 MiB
   */
  maxBytes?: number;
  /**
   * Makes a full store forget its oldest unleased, unpinned records rather
   * than refuse new work. Called with each one that it forgets.
   */
  evict?: (head: RecordHead) => void;
}

/**
 * Makes a store that lasts as long as the process. When it is full, new work
 * is refused with `UNAVAILABLE`, while work under way goes on.
 */
export function inMemoryStore(options: InMemoryStoreOptions = {}): Store {
  const { maxBytes = 256 * 2 ** 20, evict } = options;
  if (typeof maxBytes !== "number" || !(maxBytes > 0)) {
    throw failure(
      "CONFIGURATION_ERROR",
      `inMemoryStore's maxBytes must be a positive number, not ${maxBytes}.`,
    );
  }
  return new MemoryStore(maxBytes, evict);
}

/** The records of one kind. Chains are ordered by `updatedAt`. */
class Shelf {
  readonly byId = new Map<string, MemoryRecord>();
  readonly all = new Chain<MemoryRecord>();
  readonly byOwner = new Map<string | null, Chain<MemoryRecord>>();
  readonly byThread = new Map<string, Set<MemoryRecord>>();

  /** Moves a record to another thread's set, or to none. */
  file(record: MemoryRecord, threadId: string | undefined): void {
    const { byThread } = this;
    if (record.threadId !== undefined) {
      const former = byThread.get(record.threadId)!;
      former.delete(record);
      if (former.size === 0) byThread.delete(record.threadId);
    }
    record.threadId = threadId;
    if (threadId === undefined) return;
    byThread.set(threadId, (byThread.get(threadId) ?? new Set()).add(record));
  }
}

class MemoryStore implements Store {
  readonly #shelves: Record<RecordKind, Shelf> = {
    thread: new Shelf(),
    run: new Shelf(),
    request: new Shelf(),
    stream: new Shelf(),
    user: new Shelf(),
  };
  readonly #unpinned = new Chain<MemoryRecord>();
  readonly #tags: Tags = {
    ledgers: { approval: new Ledger(), usage: new Ledger(), job: new Ledger() },
    lastPosition: 0,
  };
  readonly #maxBytes: number;
  readonly #evict: InMemoryStoreOptions["evict"];
  #bytes = 0;
  #clock = 0;

  constructor(maxBytes: number, evict: InMemoryStoreOptions["evict"]) {
    this.#maxBytes = maxBytes;
    this.#evict = evict;
  }

  async acquire(
    lease: Lease,
    { owner, create }: { owner: string | null; create: boolean },
  ): Promise<Acquisition> {
    const now = this.#now();
    let record = this.#find(lease);
    if (record) {
      if (record.owner !== owner) return { status: "denied" };
      if (record.leased(now) && record.token !== lease.token) {
        return { status: "busy" };
      }
    } else if (!create) return { status: "missing" };

    if (create && this.#bytes >= this.#maxBytes) this.#makeRoom(now, record);
    record ??= this.#create(lease, owner, now);
    if (record.token !== lease.token) record.signal = undefined;
    record.token = lease.token;
    record.expiresAt = now + lease.ttl;
    const head = record.head(now);
    return { status: "acquired", head, journal: record.journal() };
  }

  async commit(lease: Lease, change: Change): Promise<LeaseState> {
    const record = this.#find(lease);
    if (record?.token !== lease.token) return { held: false };
    const now = this.#now();
    const { signal } = record;

    if (writesData(change)) {
      record.lastSeq = lastSeqAfter(change, record.lastSeq);
      if (change.summary !== undefined) {
        this.#shelves[record.kind].file(record, threadOf(change.summary));
      }
      this.#bytes -= record.bytes;
      record.apply(change);
      this.#bytes += record.bytes;
      record.updatedAt = now;
      this.#touch(record);
    }
    if (change.end === "remove") this.#remove(record);
    else if (change.end === "release") {
      record.token = record.signal = undefined;
      record.expiresAt = 0;
    } else record.expiresAt = now + lease.ttl;
    return signal === undefined ? { held: true } : { held: true, signal };
  }

  renew(lease: Lease): Promise<LeaseState> {
    return this.commit(lease, {});
  }

  async signal(key: RecordKey, signal: string): Promise<boolean> {
    const record = this.#find(key);
    if (!record?.leased(this.#now())) return false;
    record.signal = signal;
    return true;
  }

  async read(
    key: RecordKey,
    parts?: { log?: LogRange; journal?: boolean },
  ): Promise<Snapshot | undefined> {
    const record = this.#find(key);
    return record && {
      head: record.head(this.#now()),
      log: parts?.log ? record.log(parts.log) : [],
      journal: parts?.journal ? record.journal() : [],
    };
  }

  async list(query: ListQuery): Promise<RecordHead[]> {
    const { kind, owner, threadId, limit, after } = query;
    const found = threadId === undefined
      ? this.#newest(query)
      : [...this.#shelves[kind].byThread.get(threadId) ?? []].filter((it) =>
        it.owner === owner && (!after || newestFirst(after, it) < 0)
      );
    const now = this.#now();
    return found.sort(newestFirst).slice(0, limit).map((it) => it.head(now));
  }

  /** Gives a page's records unsorted, with any that tie with its last. */
  #newest({ kind, owner, limit, after }: ListQuery): MemoryRecord[] {
    const shelf = this.#shelves[kind];
    const chain = owner === undefined ? shelf.all : shelf.byOwner.get(owner);
    let link = chain?.newest;

    // Unless it has moved since, the last page's last record marks the place.
    const mark = after && shelf.byId.get(after.id);
    if (mark && mark.updatedAt === after.updatedAt) {
      if (owner === undefined) link = mark.inKind;
      else if (owner === mark.owner) link = mark.inOwner;
      while (link?.newer?.item.updatedAt === mark.updatedAt) link = link.newer;
    }

    // A chain has ties in order of arrival, so take them all and sort by id.
    const found: MemoryRecord[] = [];
    for (; link; link = link.older) {
      const { item } = link;
      const tied = item.updatedAt === found.at(-1)?.updatedAt;
      if (found.length >= limit && !tied) break;
      if (!after || newestFirst(after, item) < 0) found.push(item);
    }
    return found;
  }

  async listTagged(
    tag: Tag,
    { limit, after = 0 }: { limit: number; after?: number },
  ): Promise<TaggedEntry[]> {
    const now = this.#now();
    return this.#tags.ledgers[tag].page(after, limit)
      .map((slot) => ({ ...slot, record: slot.record.head(now) }));
  }

  async purge(kind: RecordKind, age: number): Promise<number> {
    const now = this.#now();
    let count = 0;
    let link = this.#shelves[kind].all.oldest;
    while (link && now - link.item.updatedAt >= age) {
      const { item } = link;
      link = link.newer;
      if (item.pinned || item.leased(now)) continue;
      this.#remove(item);
      count++;
    }
    return count;
  }

  async erase(owner: string): Promise<number> {
    let count = 0;
    for (const shelf of Object.values(this.#shelves)) {
      const chain = shelf.byOwner.get(owner);
      for (; chain?.oldest; count++) this.#remove(chain.oldest.item);
    }
    return count;
  }

  async ping(): Promise<void> {}

  async close(): Promise<void> {}

  /** Never goes back, so that the order of touching is the order of time. */
  #now(): number {
    return this.#clock = Math.max(this.#clock, Date.now());
  }

  #find(key: RecordKey): MemoryRecord | undefined {
    return this.#shelves[key.kind].byId.get(key.id);
  }

  #create(key: RecordKey, owner: string | null, now: number): MemoryRecord {
    const record = new MemoryRecord(key, owner, now, this.#tags);
    const { byId, byOwner } = this.#shelves[key.kind];
    byId.set(record.id, record);
    if (!byOwner.has(owner)) byOwner.set(record.owner, new Chain());
    this.#bytes += record.bytes;
    this.#touch(record);
    return record;
  }

  #touch(record: MemoryRecord): void {
    const { all, byOwner } = this.#shelves[record.kind];
    all.touch(record.inKind);
    byOwner.get(record.owner)!.touch(record.inOwner);
    if (record.pinned) this.#unpinned.remove(record.inUnpinned);
    else this.#unpinned.touch(record.inUnpinned);
  }

  #remove(record: MemoryRecord): void {
    const { byId, all, byOwner } = this.#shelves[record.kind];
    const owned = byOwner.get(record.owner)!;
    byId.delete(record.id);
    all.remove(record.inKind);
    owned.remove(record.inOwner);
    if (!owned.oldest) byOwner.delete(record.owner);
    this.#unpinned.remove(record.inUnpinned);
    this.#shelves[record.kind].file(record, undefined);
    record.untagAll();
    this.#bytes -= record.bytes;
  }

  #makeRoom(now: number, wanted: MemoryRecord | undefined): void {
    let link = this.#unpinned.oldest;
    while (this.#evict && link && this.#bytes >= this.#maxBytes) {
      const { item } = link;
      link = link.newer;
      if (item === wanted || item.leased(now)) continue;
      this.#remove(item);
      this.#evict(item.head(now));
    }
    if (this.#bytes < this.#maxBytes) return;
    throw failure(
      "UNAVAILABLE",
      "The in-memory store is full. Delete threads, pass a larger " +
        "inMemoryStore({ maxBytes }), or use sqliteStore or postgresStore.",
      { statusCode: 503, details: { maxBytes: this.#maxBytes } },
    );
  }
}

type Cursor = NonNullable<ListQuery["after"]>;

function newestFirst(a: Cursor, b: Cursor): number {
  return b.updatedAt - a.updatedAt || (a.id > b.id ? -1 : a.id < b.id ? 1 : 0);
}
