/**
 * Reads a record that is not held: its owner, its summary and its journal.
 * @module
 */

import type { JsonObject } from "../protocol/json.ts";
import type { RecordHead, Snapshot } from "../store/store.ts";
import { Journal } from "./journal.ts";
import type { RunTarget } from "./waits.ts";

/** Whether a record belongs to `userId`, which is absent for an anonymous caller. */
export function isOwnedBy(
  { owner }: RecordHead,
  userId: string | undefined,
): boolean {
  return owner === (userId ?? null);
}

/** A record's summary, or an empty one. The caller vouches for its type. */
export function summaryOf<T = JsonObject>(head: RecordHead | undefined): T {
  return JSON.parse(head?.summary ?? "{}");
}

/** A copy of a record's journal, whose changes are stored nowhere. It is empty if there is no record. */
export function journalOf(record: Snapshot | undefined): Journal {
  return new Journal().load(record?.journal ?? []);
}

/** What the summary of a workflow's or a swarm's run says of it. */
export interface RunSummary extends RunTarget {
  /** Its thread, if it has one. */
  threadId?: string;
}
