/**
 * Goes through a store's listings from end to end, a page at a time.
 * @module
 */

import type {
  ListQuery,
  RecordHead,
  Store,
  Tag,
  TaggedEntry,
} from "../store/store.ts";
import { fromStore } from "./store_errors.ts";

const PAGE = 200;

/** The records that `query` picks, the most recently changed first. */
export function recordPages(
  store: Store,
  query: Pick<ListQuery, "kind" | "owner">,
): AsyncGenerator<RecordHead[]> {
  return pages((after) => store.list({ ...query, limit: PAGE, after }));
}

/** The journal entries with a tag, the oldest first. */
export function taggedPages(
  store: Store,
  tag: Tag,
): AsyncGenerator<TaggedEntry[]> {
  return pages((last) =>
    store.listTagged(tag, { limit: PAGE, after: last?.position })
  );
}

async function* pages<T>(
  readAfter: (last: T | undefined) => Promise<T[]>,
): AsyncGenerator<T[]> {
  let last: T | undefined;
  do {
    const page = await fromStore(readAfter(last));
    last = page[PAGE - 1];
    yield page;
  } while (last);
}
