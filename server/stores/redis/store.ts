/**
 * The store contract, as calls to Lua scripts.
 * @module
 */

import { randomUUID } from "../../../core/protocol/id.ts";
import {
  lastSeqAfter,
  staleSeq,
  writesData,
} from "../../../core/store/change.ts";
import type {
  Acquisition,
  Change,
  Lease,
  LeaseState,
  ListQuery,
  LogEntry,
  LogRange,
  RecordHead,
  RecordKey,
  RecordKind,
  Snapshot,
  Store,
  Tag,
  TaggedEntry,
} from "../../../core/store/store.ts";
import {
  onFirstUse,
  pendingMigrations,
  unavailable,
  within,
} from "../connecting.ts";
import {
  type HeadRow,
  heldWith,
  type JournalRow,
  quote,
  recordName,
  removeInBatches,
  threadColumn,
  toHead,
  toJournalEntry,
  UNBOUNDED,
  whole,
} from "../rows.ts";
import * as lua from "./scripts.ts";

/** The part of an `ioredis` client that the store uses. */
export interface RedisClient {
  /** Sends a command. */
  call(command: string, args: string[]): Promise<unknown>;
}

type Argument = string | number | boolean | undefined;
type LeaseRow = [status: "held" | "stale" | "lost", detail?: string | null];

// As a record, so that the compiler notices a kind that is left out.
const KINDS = Object.keys(
  { thread: 0, run: 0, request: 0, stream: 0, user: 0 } satisfies Record<
    RecordKind,
    0
  >,
);

/** Keeps records under one prefix in Redis. */
export class RedisStore implements Store {
  readonly #client: RedisClient;
  readonly #prefix: string;
  readonly #timeout: number;
  readonly #ready = onFirstUse(async () => {
    const version = Number(await this.#send(lua.MIGRATE, []));
    const name = `the Redis keys under "${this.#prefix}"`;
    pendingMigrations(name, lua.MIGRATIONS, version);
  });

  constructor(client: RedisClient, prefix: string, timeout: number) {
    this.#client = client;
    this.#prefix = prefix;
    this.#timeout = timeout;
  }

  async acquire(
    lease: Lease,
    options: { owner: string | null; create: boolean },
  ): Promise<Acquisition> {
    type Reply = [Acquisition["status"], HeadRow, JournalRow[]];
    const [status, head, journal] = await this.#run<Reply>(lua.ACQUIRE, [
      lease.kind,
      quote(lease.id),
      quote(lease.token),
      whole(lease.ttl),
      quote(options.owner),
      options.create,
    ]);
    if (status !== "acquired") return { status };
    return { status, head: toHead(head), journal: journal.map(toJournalEntry) };
  }

  async commit(lease: Lease, change: Change): Promise<LeaseState> {
    lastSeqAfter(change, 0);
    const { truncateFrom, append = [], unset = [], set = [] } = change;
    const [status, detail] = await this.#run<LeaseRow>(lua.COMMIT, [
      ...leaseArguments(lease),
      randomUUID(),
      writesData(change),
      truncateFrom,
      change.summary,
      threadColumn(change) ?? "",
      change.pinned,
      change.end,
      append.length,
      ...append.flatMap(({ seq, value }) => [seq, value]),
      unset.length,
      ...unset.map(quote),
      set.length,
      ...set.flatMap(({ key, value, tag }) => [quote(key), value, tag]),
    ]);
    if (status === "stale") throw staleSeq(append[0].seq, Number(detail));
    return status === "held" ? heldWith(detail) : { held: false };
  }

  async renew(lease: Lease): Promise<LeaseState> {
    const row = await this.#run<LeaseRow>(lua.RENEW, leaseArguments(lease));
    return row[0] === "held" ? heldWith(row[1]) : { held: false };
  }

  async signal(key: RecordKey, signal: string): Promise<boolean> {
    const args = [recordName(key), quote(signal)];
    return Number(await this.#run(lua.SIGNAL, args)) === 1;
  }

  async read(
    key: RecordKey,
    { log = { limit: 0 }, journal }: { log?: LogRange; journal?: boolean } = {},
  ): Promise<Snapshot | undefined> {
    type Reply = [HeadRow, string[], JournalRow[]] | null;
    const reply = await this.#run<Reply>(lua.READ, [
      recordName(key),
      log.after ?? 0,
      whole(log.before ?? UNBOUNDED),
      whole(log.limit ?? UNBOUNDED),
      log.newest,
      journal,
    ]);
    if (!reply) return undefined;
    const entries = reply[1].map(toLogEntry);
    return {
      head: toHead(reply[0]),
      log: log.newest ? entries.reverse() : entries,
      journal: reply[2].map(toJournalEntry),
    };
  }

  async list(query: ListQuery): Promise<RecordHead[]> {
    const { kind, owner, threadId, limit, after } = query;
    const rows = await this.#run<HeadRow[]>(lua.LIST, [
      kind,
      owner === undefined ? "" : quote(owner),
      threadId === undefined ? "" : quote(threadId),
      after?.updatedAt ?? UNBOUNDED,
      after && quote(after.id),
      whole(limit),
    ]);
    return rows.map(toHead);
  }

  async listTagged(
    tag: Tag,
    page: { limit: number; after?: number },
  ): Promise<TaggedEntry[]> {
    const rows = await this.#run<[string, string, string, HeadRow][]>(
      lua.LIST_TAGGED,
      [tag, page.after ?? 0, whole(page.limit)],
    );
    return rows.map(([key, value, position, head]) => ({
      ...toJournalEntry([key, value, tag]),
      position: Number(position),
      record: toHead(head),
    }));
  }

  purge(kind: RecordKind, age: number): Promise<number> {
    return removeInBatches(async (limit) =>
      Number(await this.#run(lua.PURGE, [kind, whole(age), limit]))
    );
  }

  erase(owner: string): Promise<number> {
    return removeInBatches(async (limit) =>
      Number(await this.#run(lua.ERASE, [quote(owner), limit, ...KINDS]))
    );
  }

  async ping(): Promise<void> {
    await this.#run(lua.PING, []);
  }

  async close(): Promise<void> {}

  async #run<Reply>(script: lua.Script, args: Argument[]): Promise<Reply> {
    try {
      await this.#ready();
      return await this.#send(script, args) as Reply;
    } catch (error) {
      // The client puts a failed command, with the user's text, on its error.
      delete Object(error).command;
      throw unavailable("Redis", error);
    }
  }

  async #send(script: lua.Script, args: Argument[]): Promise<unknown> {
    const rest = ["1", this.#prefix, ...args.map((arg) => String(arg ?? ""))];
    const call = (command: string, code: string) =>
      within(this.#timeout, this.#client.call(command, [code, ...rest]));
    try {
      return await call("evalsha", script.sha);
    } catch (error) {
      if (!String(Object(error).message).startsWith("NOSCRIPT")) throw error;
      return await call("eval", script.source);
    }
  }
}

function leaseArguments(lease: Lease): Argument[] {
  return [recordName(lease), quote(lease.token), whole(lease.ttl)];
}

function toLogEntry(member: string): LogEntry {
  const colon = member.indexOf(":");
  return {
    seq: Number(member.slice(0, colon)),
    value: member.slice(colon + 1),
  };
}
