/**
 * What the conformance cases are written with.
 * @module
 */

import { isObject } from "../../protocol/json.ts";
import type {
  Acquisition,
  Change,
  JournalEntry,
  Lease,
  LogEntry,
  LogRange,
  RecordHead,
  RecordKey,
  Store,
} from "../../store/store.ts";

/** Checks, by the rule that each one states. */
export type Cases = Record<string, (probe: Probe) => Promise<void>>;

/** Outlasts any case. */
export const HOUR = 3_600_000;

/** The owner, unless a case names another. */
const OWNER = "ada";

/** A thread's id, or any record's key. */
type Target = string | RecordKey;

/** Gives a target's key. */
export function keyOf(target: Target): RecordKey {
  return typeof target === "string"
    ? { kind: "thread", id: target }
    : { kind: target.kind, id: target.id };
}

/** Log entries whose values are their own `seq`. */
export function entries(...seqs: number[]): LogEntry[] {
  return seqs.map((seq) => ({ seq, value: String(seq) }));
}

/** The integers from 1 to `count`. */
export function upTo(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index + 1);
}

/** Puts a journal in order of key. */
export function byKey(journal: readonly JournalEntry[]): JournalEntry[] {
  return [...journal].sort((a, b) => a.key < b.key ? -1 : 1);
}

/** Throws unless two values are alike as JSON, whatever the order of their keys. */
export function same(actual: unknown, expected: unknown, what: string): void {
  const [got, wanted] = [actual, expected].map((value) =>
    String(JSON.stringify(value, sortKeys))
  );
  if (got === wanted) return;
  let at = 0;
  while (got[at] === wanted[at]) at++;
  const near = (text: string) => text.slice(Math.max(at - 100, 0), at + 200);
  throw new Error(`Wrong ${what}: expected ${near(wanted)}, got ${near(got)}`);
}

function sortKeys(_key: string, value: unknown): unknown {
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.keys(value).sort().map((k) => [k, value[k]]),
  );
}

/** A store under test, with shorthands for the usual steps. */
export class Probe {
  readonly store: Store;
  #tokens = 0;

  constructor(store: Store) {
    this.store = store;
  }

  /** Makes a lease that has not been acquired. */
  lease(target: Target, ttl: number = HOUR): Lease {
    return { ...keyOf(target), token: `token-${++this.#tokens}`, ttl };
  }

  /** Tries for a lease, creating the record unless told not to. */
  acquire(
    lease: Lease,
    owner: string | null = OWNER,
    create = true,
  ): Promise<Acquisition> {
    return this.store.acquire(lease, { owner, create });
  }

  /** Takes a lease, which must succeed. */
  async hold(
    target: Target,
    owner?: string | null,
    ttl?: number,
  ): Promise<Lease> {
    const lease = this.lease(target, ttl);
    same((await this.acquire(lease, owner)).status, "acquired", "status");
    return lease;
  }

  /** Takes a lease and lets it expire. Gives it with a long `ttl` for later use. */
  async expired(target: Target): Promise<Lease> {
    const lease = await this.hold(target, OWNER, 2);
    await this.expiry(lease);
    return { ...lease, ttl: HOUR };
  }

  /** Waits until a record has no lease in force. */
  async expiry(target: Target): Promise<void> {
    for (let polls = 0; (await this.head(target)).leased; polls++) {
      if (polls === 5_000) throw new Error("A short lease never expired");
      await new Promise((resolve) => setTimeout(resolve, 1));
    }
  }

  /** Waits until the store's own clock has moved on. */
  async tick(): Promise<void> {
    const lease = await this.expired({ kind: "stream", id: "clock" });
    await this.commit(lease, { end: "remove" });
  }

  /** Commits under a lease, which must be held. */
  async commit(lease: Lease, change: Change): Promise<void> {
    same((await this.store.commit(lease, change)).held, true, "held");
  }

  /** Acquires, writes and releases. */
  async write(
    target: Target,
    change: Change = {},
    owner?: string | null,
  ): Promise<void> {
    const lease = await this.hold(target, owner);
    await this.commit(lease, { end: "release", ...change });
  }

  /** Checks that a lease can neither write nor be renewed. */
  async fenced(lease: Lease): Promise<void> {
    const all = { log: {}, journal: true };
    const before = await this.store.read(keyOf(lease), all);
    same(await this.store.renew(lease), { held: false }, "stale renewal");
    const changes: Change[] = [
      { append: entries(999), set: [{ key: "x", value: "0" }], summary: "0" },
      { truncateFrom: 1, end: "release" },
      { end: "remove" },
    ];
    for (const change of changes) {
      const state = await this.store.commit(lease, change);
      same(state, { held: false }, "stale commit");
    }
    const after = await this.store.read(keyOf(lease), all);
    same(after, before, "record after stale commits");
  }

  /** Whether a record exists. */
  async exists(target: Target): Promise<boolean> {
    return await this.store.read(keyOf(target)) !== undefined;
  }

  /** Reads the head of a record that must exist. */
  async head(target: Target): Promise<RecordHead> {
    const found = await this.store.read(keyOf(target));
    if (found) return found.head;
    throw new Error(`Missing record ${JSON.stringify(target)}`);
  }

  /** Reads a stretch of a record's log. */
  async log(
    target: Target,
    log: LogRange = {},
  ): Promise<LogEntry[] | undefined> {
    return (await this.store.read(keyOf(target), { log }))?.log;
  }

  /** Reads a record's journal, in order of key. */
  async journal(target: Target): Promise<JournalEntry[] | undefined> {
    const found = await this.store.read(keyOf(target), { journal: true });
    return found && byKey(found.journal);
  }
}
